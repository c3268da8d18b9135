import { Eta } from "eta";
import { createHash } from "node:crypto";
import type { ReloadReport } from "../../controller/view.ts";
import { pageFor, roleOf, type Shown } from "./pages.ts";
import { SCRIPT } from "./script.ts";
import { formatters } from "./show.ts";
import { STYLES } from "./styles.ts";
import { TEMPLATES } from "./templates.ts";

function allow(source: string): string {
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}

/** Escaping keeps a CR's text from becoming markup. Should that ever fail, this keeps it from running or loading anything. */
const POLICY = [
  "default-src 'none'",
  `script-src ${allow(SCRIPT)}`,
  `style-src ${allow(STYLES)}`,
  "connect-src 'self'",
  "img-src data:",
  "form-action 'self'",
  "base-uri 'none'",
  "frame-ancestors 'none'",
].join("; ");

export interface RenderedPage {
  status: number;
  headers: Record<string, string>;
  html: string;
}

/** Renders the dashboard's pages. */
export class Dashboard {
  readonly #eta = new Eta({ autoEscape: true, autoTrim: false });

  constructor() {
    for (const [name, text] of Object.entries(TEMPLATES)) this.#eta.loadTemplate(`@${name}`, text);
  }

  async render(
    runtime: Shown,
    reload: ReloadReport | undefined,
    params: URLSearchParams,
    now: Date,
  ): Promise<RenderedPage> {
    const { status, template, title, crumbs, data } = await pageFor(runtime, reload, params);
    const body = this.#eta.render(`@${template}`, { ...data, show: formatters(now) });
    const html = this.#eta.render("@layout", {
      title,
      crumbs,
      body,
      role: roleOf(runtime),
      styles: STYLES,
      script: SCRIPT,
    });
    return { status, headers: { "content-type": "text/html; charset=utf-8", "content-security-policy": POLICY }, html };
  }
}
