// Eta templates. `<%= %>` escapes; `<%~ %>` is only ever used on another template's output.

const layout = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title><%= it.title %> · Orkestra</title><link rel="icon" href="data:,"><style><%~ it.styles %></style></head>
<body><a class="skip" href="#content">Skip to content</a>
<header><div><nav aria-label="Breadcrumb">
  <a class="brand" href="?"><svg width="20" height="20" viewBox="0 0 20 20" aria-hidden="true"><rect x="1" y="8" width="3" height="7" rx="1.5"/><rect x="6" y="2" width="3" height="16" rx="1.5"/><rect x="11" y="5" width="3" height="11" rx="1.5"/><rect x="16" y="9" width="3" height="5" rx="1.5"/></svg>Orkestra</a>
  <% for (const crumb of it.crumbs) { %><a href="<%= crumb.href %>"><%= crumb.text %></a><% } %></nav>
  <span id="role" class="dim"><%= it.role %></span><a href="metrics">Metrics</a><a href="openapi.json">API</a>
</div></header>
<div id="offline" role="alert" hidden></div>
<main id="content" tabindex="-1"><%~ it.body %></main>
<script type="module"><%~ it.script %></script></body></html>`;

const badge = `<span class="badge <%= it.state %>"><%= it.state %></span>`;

const bar = `<% const parts = it.show.segments(it.counts) %>
<svg class="bar" viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true"><% for (const part of parts) { %><rect class="<%= part.state %>" x="<%= part.x %>" width="<%= part.width %>" height="1"/><% } %></svg>
<small class="dim"><%= parts.map((part) => it.show.number(part.count) + " " + part.state).join(" · ") || "none yet" %></small>`;

const spark =
  `<% const values = it.samples.map((sample) => sample[it.field]); const points = it.show.sparkline(values) %>
<svg class="spark" viewBox="0 0 100 20" preserveAspectRatio="none" aria-hidden="true"><path d="M0,20 <%= points %> 100,20z"/><polyline points="<%= points %>"/>
<% if (it.field === "reconciles" && it.samples.some((sample) => sample.errors)) { %><polyline class="failed" points="<%= it.show.sparkline(it.samples.map((sample) => sample.errors), Math.max(...values)) %>"/><% } %></svg>`;

const crRow = `<tr id="cr <%= it.crd %> <%= it.show.key(it.cr) %>">
<td class="tight"><%~ include("@badge", { state: it.cr.state }) %></td>
<th scope="row" class="tight"><a href="<%= it.show.link({ crd: it.crd, cr: it.show.key(it.cr) }) %>"><%= it.show.clip(it.cr.name) %></a>
<small><%= [it.namesCrd && it.crd, it.cr.namespace].filter(Boolean).join(" · ") %></small></th>
<td class="message"><%= it.show.note(it.cr) ?? "" %></td><td class="number dim"><%= it.show.age(it.cr.createdAt) %></td></tr>`;

const rollout =
  `<% const { show, crd, rollout } = it; const { failure, deletions, waitingFor } = rollout; const state = show.rolloutState(rollout) %>
<% const crLink = (cr) => show.link({ crd, cr }); const stopper = failure ?? waitingFor %>
<section class="card rollout" id="rollout <%= crd %>"><h2>Rollout<% if (it.isBrief) { %> of <a href="<%= show.link({ crd }) %>"><%= crd %></a><% } %>
  <span class="badge <%= show.rolloutTone(rollout) %>"><%= state %></span> <span class="dim">· revision <%= rollout.target %><%= rollout.stable === rollout.target ? "" : ", from " + rollout.stable %></span></h2>
<div><p><%= rollout.message %></p>
<% if (rollout.total > 0 && rollout.phase !== "complete") { %>
  <svg class="bar" viewBox="0 0 <%= rollout.total %> 1" preserveAspectRatio="none" aria-hidden="true"><rect class="<%= rollout.phase === "halted" ? "stalled" : "reconciling" %>" width="<%= rollout.updated %>" height="1"/><rect class="ready" width="<%= rollout.ready %>" height="1"/></svg>
  <small class="dim"><%= show.rolloutFigures(rollout) %></small><% } %></div>
<% if (stopper || rollout.heldCrs?.length || rollout.problem) { %><dl>
  <% if (stopper) { %><dt><%= failure ? "Stopped by" : "Waiting for" %></dt><dd><a href="<%= crLink(stopper.cr) %>"><%= stopper.cr %></a><% if (failure) { %> <span class="dim"><%= show.age(failure.at) %> ago</span><% } %></dd>
  <% if (stopper.child) { %><dt>Child</dt><dd><%= stopper.child %></dd><% } %><dt>Reason</dt><dd><%= stopper.reason %></dd><% } %>
  <% if (rollout.heldCrs?.length) { %><dt>Paused or pinned</dt><dd><% for (const cr of rollout.heldCrs) { %><a href="<%= crLink(cr) %>"><%= cr %></a> <% } %><%= rollout.held > rollout.heldCrs.length ? "and " + (rollout.held - rollout.heldCrs.length) + " more" : "" %></dd><% } %>
  <% if (rollout.problem) { %><dt>Problem</dt><dd class="toned Warning"><%= rollout.problem %></dd><% } %></dl><% } %>
<% if (deletions && !it.isBrief) { %><div class="scroll"><table><thead><tr><th>Awaits approval</th><th>Child</th><th>Of</th></tr></thead><tbody>
  <% for (const child of deletions.children) { %><tr><td class="tight"><span class="badge Warning"><%= child.action %></span></td><td class="message"><span class="dim"><%= child.kind %></span> <%= child.name %></td><td><a href="<%= crLink(child.cr) %>"><%= child.cr %></a></td></tr><% } %>
  <% const more = show.unlisted(deletions) %><% if (more > 0) { %><tr><td colspan="3" class="dim">and <%= show.number(more) %> more</td></tr><% } %></tbody></table></div><% } %></section>`;

const overview = `<% const { show, operators, totals } = it %>
<div class="title"><h1><%= it.name %></h1><%~ include("@badge", { state: it.state }) %></div>
<% if (it.reload?.refused) { %><div class="card notice degraded"><b>The latest Katalog was refused, so the last good one is still running.</b>
  <% for (const error of it.reload.refused.errors.slice(0, 5)) { %><p><code><%= error.position ?? "" %></code> <%= error.message %></p><% } %></div><% } %>
<div class="tiles">
  <div class="card"><span class="dim">Operators</span><b><%= totals.healthy %><small>of <%= operators.length %> healthy</small></b><small class="dim"><%= show.number(totals.queued) %> queued · <%= totals.working %> being reconciled</small></div>
  <div class="card"><span class="dim">Resources</span><b><%= show.number(totals.resources) %></b><%~ include("@bar", { counts: totals.counts }) %></div>
  <div class="card"><span class="dim">Reconciles, last <%= it.window %></span><b><%= show.rate(totals.perSecond) %><small>a second</small></b><%~ include("@spark", { samples: totals.samples, field: "reconciles" }) %></div>
  <div class="card"><span class="dim">Slowest p95, last <%= it.window %></span><b><%= show.ms(totals.p95Ms) %></b><%~ include("@spark", { samples: totals.samples, field: "p95Ms" }) %></div>
</div>
<% for (const { name, rollout } of operators) { if (show.isUnfinished(rollout)) { %><%~ include("@rollout", { crd: name, rollout, isBrief: true }) %><% } } %>
<% if (it.failing.length) { %><section class="card scroll" id="failing"><h2>Needs attention <span class="dim"><%= it.failing.length < totals.failing ? "· " + it.failing.length + " of " + show.number(totals.failing) : "" %></span></h2>
  <table><tbody><% for (const { crd, cr } of it.failing) { %><%~ include("@crRow", { crd, cr, namesCrd: true }) %><% } %></tbody></table></section><% } %>
<section class="card scroll" id="operators"><h2>Operators</h2>
<% if (!operators.length) { %><p class="empty">No operator is shown. Add an entry under <code>spec.crds</code>, or check its <code>enabled</code> and <code>endpoints</code>.</p><% } else { %>
<table><thead><tr><th>Operator</th><th>Health</th><th>Resources</th><th class="number">Queue</th><th class="number">Reconciles a second</th><th class="number">p95</th><% if (it.isSharded) { %><th>Leader</th><% } %></tr></thead><tbody>
<% for (const operator of operators) { %><tr id="operator <%= operator.name %>">
  <th scope="row"><a href="<%= show.link({ crd: operator.name }) %>"><%= operator.name %></a><small><%= operator.gvk %></small></th>
  <td><%~ include("@badge", { state: operator.state }) %><% if (operator.reason && operator.reason !== operator.rollout?.message) { %><small class="message"><%= operator.reason %></small><% } %></td>
  <td><%~ include("@bar", { counts: operator.counts }) %></td><td class="number"><%= show.number(operator.queueDepth) %></td>
  <td class="number"><%~ include("@spark", { samples: operator.activity.samples, field: "reconciles" }) %><span class="rate"><%= show.rate(operator.activity.perSecond) %></span></td>
  <td class="number"><%= show.ms(operator.activity.p95Ms) %></td><% if (it.isSharded) { %><td><code><%= show.replica(operator.leader) %></code></td><% } %>
</tr><% } %></tbody></table><% } %></section>
<% if (it.graph) { %><section class="card scroll" id="dependencies"><h2>Dependencies <span class="dim">· each starts after those that point to it</span></h2>
<svg class="graph" width="<%= it.graph.width %>" height="<%= it.graph.height %>" role="group" aria-label="Dependency graph">
  <marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
  <% for (const edge of it.graph.edges) { %><path class="edge" d="<%= edge %>" marker-end="url(#arrow)"/><% } %>
  <% for (const node of it.graph.nodes) { %><a href="<%= show.link({ crd: node.name }) %>" class="<%= node.state %>" transform="translate(<%= node.x %> <%= node.y %>)">
    <title><%= node.name %> is <%= node.state %><%= node.dependsOn.length ? ", and depends on " + node.dependsOn.join(", ") : "" %></title>
    <rect width="<%= it.graph.box.width %>" height="<%= it.graph.box.height %>" rx="8"/><circle cx="16" cy="17" r="4"/><text x="28" y="21.5"><%= node.label %></text></a><% } %>
</svg></section><% } %>`;

const operator = `<% const { show, operator, page, query } = it; const { activity, conversion } = operator %>
<div class="title"><h1><%= operator.name %></h1><%~ include("@badge", { state: operator.state }) %><p><code><%= operator.gvk %></code> <%= operator.description ?? "" %></p></div>
<% const { rollout, reason } = operator %><% if (reason && reason !== rollout?.message) { %><p class="card notice <%= operator.state %>"><%= reason %></p><% } %>
<% if (show.isUnfinished(rollout) || rollout?.problem) { %><%~ include("@rollout", { crd: operator.name, rollout }) %><% } %>
<div class="tiles" id="tiles">
  <div class="card"><span class="dim">Resources</span><b><%= show.number(operator.resourceCount) %></b><%~ include("@bar", { counts: operator.counts }) %></div>
  <div class="card"><span class="dim">Queue</span><b><%= show.number(operator.queueDepth) %></b><small class="dim"><%= operator.workersActive %> of <%= operator.workers %> workers busy</small></div>
  <div class="card"><span class="dim">Reconciles, last <%= it.window %></span><b><%= show.rate(activity.perSecond) %><small>a second</small></b><%~ include("@spark", { samples: activity.samples, field: "reconciles" }) %></div>
  <div class="card"><span class="dim">p95, last <%= it.window %></span><b><%= show.ms(activity.p95Ms) %></b><%~ include("@spark", { samples: activity.samples, field: "p95Ms" }) %></div>
</div>
<section class="card scroll" id="resources"><h2>Resources <span class="dim">· failing ones first</span></h2>
<form role="search"><input type="hidden" name="crd" value="<%= operator.name %>">
  <input id="search" type="search" name="search" value="<%= query.search ?? "" %>" aria-label="Search by namespace or name" placeholder="Search by namespace or name (press /)" autocomplete="off">
  <select name="state" aria-label="State"><option value="">Any state</option><% for (const state of it.states) { %><option<%= state === query.state ? " selected" : "" %>><%= state %></option><% } %></select>
  <button>Search</button></form>
<% if (!page.items.length) { %><p class="empty"><%= operator.resourceCount ? "Nothing matches." : operator.healthy ? "There are none yet. Apply one with kubectl, and it will appear here." : "None can be shown until the operator has started." %></p><% } else { %>
<table><thead><tr><th>State</th><th>Name</th><th>Why it isn't ready</th><th class="number">Age</th></tr></thead><tbody>
<% for (const cr of page.items) { %><%~ include("@crRow", { crd: operator.name, cr }) %><% } %></tbody></table><% } %>
<nav class="pager" id="pager" aria-label="Pages"<%= page.total ? "" : " hidden" %>><span class="dim"><%= page.items.length ? show.number(page.offset + 1) + "–" + show.number(page.offset + page.items.length) : 0 %> of <%= show.number(page.total) %></span>
  <% if (it.previous) { %><a id="previous" href="<%= it.previous %>">Previous</a><% } %><% if (it.next) { %><a id="next" href="<%= it.next %>">Next</a><% } %></nav>
</section>
<div class="columns" id="details">
<section class="card"><h2>Settings</h2><dl>
  <% for (const [name, value] of Object.entries(operator.settings)) { %><dt><%= name %></dt><dd><code><%= value %></code></dd><% } %>
  <% if (rollout) { %><dt>Revision</dt><dd><%= rollout.revision %> <code class="dim"><%= rollout.id %></code></dd><% } %>
  <dt>Sources</dt><dd><% for (const source of operator.sources) { %><p><code><%= source %></code></p><% } %></dd>
  <% if (operator.leader) { %><dt>Leader</dt><dd><code><%= operator.leader %></code></dd><% } %></dl></section>
<section class="card scroll"><h2>Recent errors</h2>
  <% if (!operator.recentErrors.length) { %><p class="empty">No reconcile has failed on this replica.</p><% } else { %><table><tbody>
  <% for (const error of operator.recentErrors) { %><tr><td class="message"><a href="<%= show.link({ crd: operator.name, cr: error.object }) %>"><%= error.object %></a> <%= error.message %></td><td class="number dim"><%= show.age(error.at) %> ago</td></tr><% } %></tbody></table><% } %></section>
<% if (conversion.enabled) { %><section class="card"><h2>Conversion</h2><dl>
  <dt>Converted</dt><dd><%= show.number(conversion.success) %></dd><dt>Failed</dt><dd><%= show.number(conversion.failures) %></dd>
  <dt>Mean</dt><dd><%= show.ms(conversion.avgLatencyMs) %></dd><dt>p95</dt><dd><%= show.ms(conversion.p95LatencyMs) %></dd></dl></section><% } %>
</div>`;

const branch = `<% for (const { child, below } of it.branches) { %><li id="child <%= child.key %>"><div>
  <%~ include("@badge", { state: child.state }) %><span class="dim"><%= child.kind %></span>
  <% if (child.crd) { %><a href="<%= it.show.link({ crd: child.crd, cr: it.show.key(child) }) %>"><b><%= child.name %></b></a><% } else { %><b><%= child.name %></b><% } %>
  <% if (child.namespace && child.namespace !== it.cr.namespace) { %><span class="dim">in <%= child.namespace %></span><% } %>
  <% if (child.message) { %><p class="toned <%= child.state %>"><%= child.message %></p><% } %></div>
  <% if (below.length) { %><ul><%~ include("@branch", { branches: below }) %></ul><% } %></li><% } %>`;

const cr = `<% const { show, cr } = it %>
<div class="title"><h1><%= cr.name %></h1><%~ include("@badge", { state: cr.state }) %>
  <p><%= [it.kind, cr.namespace && "in " + cr.namespace].filter(Boolean).join(" ") %> · <%= show.age(cr.createdAt) %> old<% if (cr.revision) { %> · revision <%= cr.revision %><%= it.rollout && it.rollout.revision !== cr.revision ? ", while the Katalog's is " + it.rollout.revision : "" %><% } %></p></div>
<% if (it.rollout?.failure?.cr === show.key(cr)) { %><p class="card notice degraded" id="stopper">It stopped <a href="<%= show.link({ crd: it.crd }) %>">the rollout of revision <%= it.rollout.failure.revision %></a>.</p><% } %>
<% if (cr.message) { %><p class="card notice <%= cr.state %>"><b><%= cr.reason ?? "" %></b> <%= cr.message %></p><% } %>
<div class="columns" id="details">
<section class="card" id="children"><h2>Children <span class="dim">· each under the one that it comes after</span></h2>
  <% if (!it.branches.length) { %><p class="empty">It has no children.</p><% } else { %><ul class="tree"><%~ include("@branch", { branches: it.branches }) %></ul><% } %></section>
<section class="card scroll" id="conditions"><h2>Conditions</h2>
  <% if (!cr.conditions.length) { %><p class="empty">Its status has no conditions.</p><% } else { %><table><tbody>
  <% for (const condition of cr.conditions) { %><tr><th scope="row"><%= condition.type %><small><%= condition.status %></small></th>
  <td class="message"><%= condition.reason ?? "" %><small><%= condition.message ?? "" %></small></td><td class="number dim"><%= show.age(condition.lastTransitionTime) %></td></tr><% } %></tbody></table><% } %></section>
</div>
<% if (it.runs.length) { %><section class="card scroll" id="operations"><h2>Operations</h2><table><tbody>
  <% for (const run of it.runs) { %><tr><th scope="row"><%= run.title %></th><td class="tight"><span class="badge <%= run.state === "Failed" ? "Warning" : "Normal" %>"><%= run.state %></span></td>
  <td class="message"><%= run.message ?? "" %></td><td class="number dim"><%= run.at ? show.age(run.at) + " ago" : "" %></td></tr><% } %></tbody></table></section><% } %>
<section class="card scroll" id="history"><h2>Recent changes and repairs</h2>
  <% if (!cr.history.length) { %><p class="empty">This replica has done nothing to it lately. <code>kubectl events</code> may know more.</p><% } else { %><table><tbody>
  <% for (const event of cr.history) { %><tr><td class="tight"><span class="badge <%= event.reason === "DriftRepaired" ? "Warning" : event.type %>"><%= event.reason %></span></td>
  <td class="message"><%= event.message %></td><td class="number dim"><%= show.age(event.at) %> ago</td></tr><% } %></tbody></table><% } %></section>`;

const missing =
  `<section class="card empty"><h1>Not found</h1><p><%= it.message %></p><p><a href="<%= it.back %>">Go back</a></p></section>`;

export const TEMPLATES = { layout, badge, bar, spark, crRow, rollout, overview, operator, branch, cr, missing };
