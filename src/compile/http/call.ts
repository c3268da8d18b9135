// Compiles one HTTP call, for `external` and for an operation's `http` step.
import { parseDuration } from "../../common/duration.ts";
import type { Compiler } from "../../expression/compiler.ts";
import type { Place } from "../../expression/errors.ts";
import { literalText, type Path, readsOf, type Value } from "../../expression/expression.ts";
import { type Diagnostics, quote } from "../../katalog/diagnostics.ts";
import { HEADER_NAME } from "../../katalog/shape/http.ts";
import { entriesAt, itemsAt, nodeAt, type Origin, type SourceNode, textAt, toJson } from "../../katalog/source.ts";
import { isExposed } from "../../kube/proxy-settings.ts";
import { compileBody, type Format } from "./body.ts";
import { compileUrl } from "./url.ts";

export interface HttpCall extends Place {
  readonly method: string;
  /** Scheme, host and port, which no CR can change. */
  readonly server: string;
  /** The whole URL. What its template prints is escaped. */
  readonly url: Value;
  /** By lower-case name. */
  readonly headers: ReadonlyMap<string, Value>;
  readonly body?: Value;
  /** Absent where only the rendered body tells. */
  readonly format?: Format;
  readonly auth?: Auth;
  readonly timeoutMs: number;
  /** Empty for any 2xx. */
  readonly expectedStatus: readonly number[];
  readonly reads: readonly Path[];
}

export interface Auth extends Place {
  readonly secretRef?: { readonly name: Value; readonly namespace?: Value; readonly key: string };
  readonly env?: string;
  /** In lower case. Without it, the token is a bearer token. */
  readonly header?: string;
}

const DEFAULT_TIMEOUT = "10s";

/** They decide where a request goes, or where it ends. */
const RESERVED_HEADERS = /^(host|content-length|transfer-encoding|connection|upgrade|te|expect|proxy-.*)$/;

const IN_CLUSTER = /^[^.[]+$|\.svc(\.cluster\.local)?\.?$/;

/** `node` has the shape `httpCall`, and perhaps other keys. Undefined after a mistake, which has been reported. */
export function compileHttpCall(node: SourceNode, field: string, compiler: Compiler): HttpCall | undefined {
  const { diagnostics } = compiler;
  const method = textAt(node, "method") ?? "GET";
  const target = compileUrl(nodeAt(node, "url"), `${field}.url`, compiler);
  const auth = compileAuth(nodeAt(node, "auth"), `${field}.auth`, compiler);
  const headers = new Map<string, Value>();
  for (const [written, { keyOrigin, value }] of entriesAt(node, "headers")) {
    const name = written.toLowerCase();
    checkHeader(written, keyOrigin, diagnostics);
    if (headers.has(name) || (auth && name === (auth.header ?? "authorization"))) {
      diagnostics.error(keyOrigin, `The header ${quote(written)} is set twice`);
    }
    headers.set(name, compiler.value(value, `${field}.headers.${written}`));
  }
  const written = compiler.valueAt(node, "body", field);
  if (written && (method === "GET" || method === "HEAD")) {
    diagnostics.error(written.origin, `A ${method} request has no body`, 'Set "method"');
  }
  const type = headers.get("content-type");
  if (type?.kind === "template") {
    diagnostics.error(type.origin, "Content-Type decides how the body is escaped, so it can't be a template");
  }
  const { body, format } = written ? compileBody(written, literalText(type), diagnostics) : {};
  if (!target) return undefined;
  const server = new URL(target.server);
  if (auth && isExposed(server) && !IN_CLUSTER.test(server.hostname)) {
    const message = "Plain HTTP carries credentials only to loopback and to a Service";
    diagnostics.error(target.url.origin, message, "Use HTTPS, or name the Service as NAME.NAMESPACE.svc");
  }
  return {
    ...{ field, origin: node.origin, method, ...target, headers, body, format, auth },
    timeoutMs: parseDuration(textAt(node, "timeout") ?? DEFAULT_TIMEOUT)!,
    expectedStatus: itemsAt(node, "expectedStatus").map((status) => Number(toJson(status))),
    reads: readsOf(target.url, [...headers.values()], body, auth?.secretRef?.name, auth?.secretRef?.namespace),
  };
}

function checkHeader(name: string, origin: Origin, diagnostics: Diagnostics): void {
  if (!HEADER_NAME.test(name)) {
    diagnostics.error(origin, `${quote(name)} is not the name of a header`, "Only a header's value may be a template");
  } else if (RESERVED_HEADERS.test(name.toLowerCase())) {
    diagnostics.error(origin, `The header ${quote(name)} is the runtime's to set`);
  }
}

function compileAuth(node: SourceNode | undefined, field: string, compiler: Compiler): Auth | undefined {
  if (!node) return undefined;
  const [reference, env, header] = ["secretRef", "env", "header"].map((key) => nodeAt(node, key));
  if (header) checkHeader(textAt(header)!, header.origin, compiler.diagnostics);
  if (env?.origin.file.remote?.trusted === false) {
    const message = `Remote content may not read the environment variable ${quote(textAt(env)!)}`;
    compiler.diagnostics.error(env.origin, message, 'Use "secretRef", or say "trust: true" in its import');
  }
  const [name, namespace] = ["name", "namespace"].map((key) => compiler.valueAt(reference, key, `${field}.secretRef`));
  return {
    field,
    origin: node.origin,
    secretRef: name && { name, namespace, key: textAt(reference, "key")! },
    env: textAt(env),
    header: textAt(header)?.toLowerCase(),
  };
}
