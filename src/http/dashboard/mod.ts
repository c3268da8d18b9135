import { Eta } from "eta";
import { createHash } from "node:crypto";
import type { Answer } from "../answer.ts";
import { pageFor, roleOf, type Shown } from "./pages.ts";
import { SCRIPT } from "./script.ts";
import { show } from "./show.ts";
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

const eta = new Eta({ autoEscape: true, autoTrim: false });
for (const [name, text] of Object.entries(TEMPLATES)) eta.loadTemplate(`@${name}`, text);

export async function renderPage(runtime: Shown, query: URLSearchParams): Promise<Answer> {
  const { status = 200, template, title, crumbs, data } = await pageFor(runtime, query);
  const body = eta.render(`@${template}`, { ...data, show });
  const text = eta.render("@layout", { title, crumbs, body, role: roleOf(runtime), styles: STYLES, script: SCRIPT });
  return { status, contentType: "text/html; charset=utf-8", text, headers: { "content-security-policy": POLICY } };
}
