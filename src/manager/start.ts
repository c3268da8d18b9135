import { resolve } from "node:path";
import { messageOf, UserError } from "../common/errors.ts";
import { nearest } from "../common/suggest.ts";
import type { Hooks } from "../hooks/types.ts";
import { Diagnostics, errorOf, quote } from "../katalog/diagnostics.ts";
import type { Katalog } from "../katalog/katalog.ts";
import { KatalogReader } from "../load/katalog-reader.ts";
import type { Source } from "../load/load.ts";
import { parseWebhookService, parseWebhookUrl, type WebhookSettings } from "../webhooks/settings.ts";
import { createManager } from "./create.ts";
import { createLogger, logDiagnostics, loggerOver } from "./logging.ts";
import { interceptorOf } from "./middleware.ts";
import { brokenNameRule } from "./names.ts";
import type { Orkestra, StartOptions } from "./types.ts";

/**
 * Runs a Katalog's operators in this process, and resolves once the routes are served.
 * Rejects if the Katalog is faulty, the cluster can't be reached or the port is taken. It handles no signals and watches no files.
 */
export async function start(options: StartOptions): Promise<Orkestra> {
  const { instance, namespaces, listen, hooks = {}, middleware = [], leaderElect, shard, leaseNamespace } = options;
  checkName("instance", instance);
  for (const namespace of [...namespaces ?? [], leaseNamespace]) checkName("namespace", namespace);
  if (shard && leaderElect === false) throw new UserError("Sharding needs leader election");
  const webhooks = webhookSettingsOf(options.webhooks ?? {});
  const log = options.log ? loggerOver(options.log) : createLogger({ level: "info", format: "json" });
  const cluster = { kubeconfig: options.kubeconfig, context: options.context };
  const reader = new KatalogReader(sourcesOf(options.katalog), { cluster, hooked: Object.keys(hooks) });
  const diagnostics = new Diagnostics();
  const first = await reader.read(diagnostics);
  if (diagnostics.failed) throw errorOf(diagnostics.all);
  logDiagnostics(diagnostics, log);

  const stopping = new AbortController();
  const started = Promise.withResolvers<string>();
  // Nothing can abort the signal yet, so there is a manager.
  const manager = (await createManager(first, {
    reloading: { reader, check: ({ katalog }) => checkedHooks(hooks, katalog) },
    flags: { instance, namespace: namespaces },
    cluster,
    listen: { host: listen?.host ?? "127.0.0.1", port: listen?.port ?? 0 },
    requireToken: options.requireToken,
    webhooks,
    replicas: { leaderElect, shard, leaseNamespace },
    log,
    signal: stopping.signal,
    hooks: checkedHooks(hooks, first.katalog),
    intercept: middleware.length > 0 ? interceptorOf(middleware) : undefined,
    afterStart: ({ url }) => started.resolve(url),
  }))!;
  const ended = manager.run();
  ended.catch(started.reject);
  const url = await started.promise;
  ended.catch((error) => log.error("The runtime has stopped", { error: messageOf(error) }));
  return {
    url,
    reload: () => manager.reload(),
    stop() {
      stopping.abort();
      return ended;
    },
  };
}

function sourcesOf(given: StartOptions["katalog"]): Source[] {
  const sources = [given ?? []].flat().map((source, index): Source => {
    if (typeof source !== "string") {
      return { name: `<text ${index + 1}>`, text: source.text, directory: resolve(source.directory ?? ".") };
    }
    if (source.includes("\n")) {
      throw new UserError('A string in "katalog" is a path: give a Katalog\'s text as { text }');
    }
    return source;
  });
  if (sources.length === 0) throw new UserError('There is nothing to start: "katalog" names no Katalog');
  return sources;
}

function checkedHooks(given: NonNullable<StartOptions["hooks"]>, katalog: Katalog): Map<string, Hooks> {
  const names = katalog.entries.map(({ name }) => name);
  for (const [name, hooks] of Object.entries(given)) {
    if (!names.includes(name)) {
      const near = nearest(name, names);
      const hint = near ? `. Did you mean ${quote(near)}?` : "";
      throw new UserError(`There are hooks for ${quote(name)}, but no enabled entry has that name${hint}`);
    }
    if (typeof hooks?.reconcile !== "function" && typeof hooks?.finalize !== "function") {
      throw new UserError(`The hooks for ${quote(name)} have neither a "reconcile" nor a "finalize" function`);
    }
  }
  return new Map(Object.entries(given));
}

function webhookSettingsOf(given: NonNullable<StartOptions["webhooks"]>): WebhookSettings {
  const { listen, url, service, tls, admission } = given;
  if (url !== undefined && service !== undefined) {
    throw new UserError('Give "webhooks" a "url" or a "service", not both');
  }
  if (tls && !(tls.cert && tls.key)) throw new UserError('Give "webhooks.tls" both a "cert" and a "key"');
  return {
    listen: listen && { host: listen.host ?? "127.0.0.1", port: listen.port },
    url: parseOption("webhooks.url", url, parseWebhookUrl),
    service: parseOption("webhooks.service", service, parseWebhookService),
    tls,
    admission,
  };
}

function parseOption<T>(name: string, text: string | undefined, parse: (text: string) => T): T | undefined {
  try {
    return text === undefined ? undefined : parse(text);
  } catch (error) {
    throw new UserError(`The option ${quote(name)} is invalid. ${messageOf(error)}`);
  }
}

function checkName(what: "instance" | "namespace", name: string | undefined): void {
  const rule = name !== undefined && brokenNameRule(what, name);
  if (rule) throw new UserError(`The ${what} ${quote(name)} must be ${rule}`);
}
