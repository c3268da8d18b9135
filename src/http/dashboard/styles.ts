export const STYLES = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f5f6f8, #0e1117); --card: light-dark(#fff, #171b24); --line: light-dark(#e1e4ea, #2a303d);
  --text: light-dark(#1a1f2b, #e7eaf0); --dim: light-dark(#5a6376, #99a2b5); --accent: light-dark(#4350d6, #97a1ff);
  --good: light-dark(#11753f, #4cc986); --busy: light-dark(#8f5d00, #e8b44c); --bad: light-dark(#c22437, #ff8490);
  --tone: var(--dim); --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
.healthy, .ready, .True { --tone: var(--good) }
.waiting, .starting, .reconciling, .deleting, .Warning { --tone: var(--busy) }
.degraded, .stalled, .retrying, .failed { --tone: var(--bad) }
.standby, .paused { --tone: var(--accent) }
.observed, .undeclared, .stopped, .Normal { --tone: var(--dim) }

* { box-sizing: border-box }
[hidden] { display: none !important }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif }
a { color: var(--accent); text-decoration: none }
a:hover { text-decoration: underline }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; border-radius: 4px }
h1 { font-size: 22px; margin: 0; letter-spacing: -.01em; overflow-wrap: anywhere }
h2 { font-size: 14px; margin: 0; padding: 12px 16px; border-bottom: 1px solid var(--line) }
p { margin: 0 }
code { font: 12.5px var(--mono) }
.dim { color: var(--dim) }
.toned { color: var(--tone) }
.skip { position: absolute; left: -999px }
.skip:focus { left: 8px; top: 8px; padding: 8px; background: var(--card) }

header { background: var(--card); border-bottom: 1px solid var(--line) }
header > div, main { max-width: 1240px; margin: auto; padding: 0 24px }
header > div { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 16px; min-height: 52px }
header nav { display: flex; flex: 1; flex-wrap: wrap; align-items: center; gap: 10px; overflow-wrap: anywhere }
header nav > * + *::before { content: "/" / ""; display: inline-block; margin-right: 10px; color: var(--dim) }
.brand { display: flex; align-items: center; gap: 8px; font-weight: 700; color: var(--text) }
.brand svg { fill: var(--accent) }
#offline { padding: 8px 24px; background: var(--bad); color: var(--card); font-weight: 600; text-align: center }
.disconnected main { opacity: .6; filter: grayscale(1) }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; padding-block: 24px; outline: 0 }
.title { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 12px }
.title p { flex-basis: 100%; color: var(--dim) }

.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; min-width: 0 }
.scroll { overflow-x: auto }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); gap: 16px; align-items: start }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(180px, 1fr)); gap: 16px }
.tiles .card { padding: 14px 16px }
.tiles b { display: block; font-size: 26px; line-height: 1.3; letter-spacing: -.02em }
.tiles b small { margin-left: 4px; font-size: 13px; font-weight: 400; letter-spacing: 0; color: var(--dim) }
.notice { padding: 12px 16px; border-left: 4px solid var(--tone); overflow-wrap: anywhere }
.rollout > div { padding: 12px 16px; overflow-wrap: anywhere }
.rollout > div.scroll { max-height: 320px; padding: 0 }
.rollout > div + * { border-top: 1px solid var(--line) }
.empty { padding: 28px 16px; text-align: center; color: var(--dim) }
.badge { padding: 1px 9px 2px; border-radius: 99px; font-size: 12px; font-weight: 600; white-space: nowrap; color: var(--tone);
  background: color-mix(in srgb, var(--tone) 11%, transparent) }
.badge::before { content: ""; display: inline-block; width: 7px; height: 7px; margin-right: 6px; border-radius: 50%; background: currentColor }

table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 10px 16px; text-align: left; vertical-align: middle }
thead th { padding-block: 8px; font-size: 12px; font-weight: 500; color: var(--dim); white-space: nowrap }
tbody th { font-weight: 600 }
thead + tbody tr, tr + tr { border-top: 1px solid var(--line) }
td small, th small { display: block; font-size: 12px; font-weight: 400; color: var(--dim) }
.number { text-align: right; white-space: nowrap }
.tight { width: 1%; white-space: nowrap }
.message { overflow-wrap: anywhere; min-width: 200px }
dl { display: grid; grid-template-columns: auto 1fr; gap: 6px 24px; margin: 0; padding: 14px 16px }
dt { color: var(--dim) }
dd { margin: 0; overflow-wrap: anywhere }

.bar { display: block; width: 100%; min-width: 120px; height: 6px; margin: 6px 0 4px; border-radius: 3px; background: var(--line) }
td .bar { width: 200px }
tbody th small { white-space: nowrap }
.rate { display: inline-block; min-width: 32px }
.bar rect { fill: var(--tone) }
.spark { display: inline-block; width: 96px; height: 26px; margin-right: 8px; vertical-align: middle; overflow: visible }
.tiles .spark { width: 100%; margin: 4px 0 0 }
.spark path { fill: var(--accent); opacity: .13 }
.spark polyline { fill: none; stroke: var(--accent); stroke-width: 1.5; stroke-linejoin: round; vector-effect: non-scaling-stroke }
.spark .failed { stroke: var(--bad) }
.graph { display: block; margin: 16px }
.graph rect { fill: var(--page); stroke: var(--line) }
.graph a:hover rect { stroke: var(--accent) }
.graph circle { fill: var(--tone) }
.graph text { fill: var(--text); font-size: 13px }
.graph .edge { fill: none; stroke: var(--dim); stroke-width: 1.25 }
.graph marker path { fill: var(--dim) }

form, .pager { display: flex; flex-wrap: wrap; align-items: center; gap: 8px 12px; padding: 12px 16px }
form { border-bottom: 1px solid var(--line) }
.pager { border-top: 1px solid var(--line) }
.pager span { flex: 1 }
input, select, button { padding: 6px 10px; font: inherit; color: inherit; background: var(--page); border: 1px solid var(--line); border-radius: 6px }
input { flex: 1; min-width: 160px }
.tree, .tree ul { list-style: none; margin: 0; padding: 8px 16px }
.tree ul { margin-left: 10px; padding: 0 0 0 18px; border-left: 1px solid var(--line) }
.tree li > div { display: flex; flex-wrap: wrap; align-items: baseline; gap: 2px 10px; padding: 7px 0; overflow-wrap: anywhere }
.tree li p { flex-basis: 100% }
`;
