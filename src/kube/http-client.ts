import { STATUS_CODES } from "node:http";
import {
  asList,
  asObject,
  asText,
  isObject,
  type Json,
  type JsonObject,
  jsonObjectIn,
  parseJson,
  stringifyJson,
} from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { escapeForYaml } from "../common/yaml.ts";
import type {
  ApplyOptions,
  Client,
  DeleteOptions,
  ListOptions,
  ListPage,
  PatchOptions,
  Redact,
  RequestOptions,
  WatchEvent,
  WatchOptions,
  WriteOptions,
} from "./client.ts";
import { ApiError, ConnectionError, type StatusCause } from "./errors.ts";
import { type ApiResource, apiVersionOf, type KubeObject, type ObjectName } from "./objects.ts";
import { collectionPath, objectPath, queryOf } from "./paths.ts";
import type { ApiRequest, Reply, Transport } from "./transport.ts";
import { WatchDecoder } from "./watch-decoder.ts";

const WATCH_MARGIN_MS = 10_000;
const MOST_WARNINGS = 200;

/** The Kubernetes API as plain JSON. */
export class HttpClient implements Client {
  readonly server: string;
  readonly #transport: Transport;
  readonly #log: Logger;
  readonly #onClose: () => void;
  readonly #guard: (() => void) | undefined;
  readonly #warnings = new Set<string>();

  constructor(transport: Transport, log: Logger, onClose: () => void, guard?: () => void) {
    this.#guard = guard;
    this.server = transport.server;
    this.#transport = transport;
    this.#log = log;
    this.#onClose = onClose;
  }

  async get(resource: ApiResource, name: ObjectName, { signal }: RequestOptions = {}): Promise<KubeObject | undefined> {
    const reply = await this.#transport.send({ verb: "get", method: "GET", path: objectPath(resource, name), signal });
    return reply.status === 404 ? undefined : this.#objectOf(reply);
  }

  async list(resource: ApiResource, options: ListOptions = {}): Promise<ListPage> {
    const { namespace, labelSelector, fieldSelector, limit, signal } = options;
    const resourceVersion = options.continue ? undefined : options.resourceVersion;
    const query = queryOf({ labelSelector, fieldSelector, limit, continue: options.continue, resourceVersion });
    const path = collectionPath(resource, namespace || undefined) + query;
    const list = this.#objectOf(await this.#transport.send({ verb: "list", method: "GET", path, signal }));
    // Mistaking some other reply for an empty list would look like the deletion of every object.
    if (!Array.isArray(list.items) && list.items !== null) throw this.#unexpected("a list");
    const items = asList(list.items) as KubeObject[];
    const apiVersion = apiVersionOf(resource);
    for (const item of items) {
      item.apiVersion ??= apiVersion;
      item.kind ??= resource.kind;
    }
    const metadata = list.metadata as { resourceVersion?: string; continue?: string };
    return { items, resourceVersion: metadata.resourceVersion ?? "", continue: metadata.continue || undefined };
  }

  async watch(resource: ApiResource, options: WatchOptions, onEvent: (event: WatchEvent) => void): Promise<void> {
    const { namespace, labelSelector, fieldSelector, resourceVersion, signal } = options;
    const timeoutSeconds = Math.ceil(options.timeoutSeconds);
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const path = collectionPath(resource, namespace || undefined) + queryOf({ ...query, labelSelector, fieldSelector });
    const decoder = new WatchDecoder((line) => {
      // A handler may abort while the same chunk still holds events.
      signal?.throwIfAborted();
      if (line.type === "ERROR") throw errorOfStatus(Number(line.object.code) || 500, line.object);
      onEvent(line);
    });
    const stream: ApiRequest["stream"] = {
      deadlineMs: timeoutSeconds * 1000 + WATCH_MARGIN_MS,
      open: () => options.onOpen?.(),
      data: (chunk) => decoder.push(chunk),
    };
    const reply = await this.#transport.send({ verb: "watch", method: "GET", path, signal, stream });
    if (reply.status !== 200) throw errorOfReply(reply);
    decoder.end();
  }

  async create(resource: ApiResource, object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = options.subresource
      ? objectPath(resource, object.metadata, options.subresource)
      : collectionPath(resource, object.metadata.namespace ?? "");
    return await this.#write("create", "POST", path, jsonBody(object), options);
  }

  async replace(resource: ApiResource, object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const path = objectPath(resource, object.metadata, options.subresource);
    return await this.#write("update", "PUT", path, jsonBody(object), options);
  }

  async apply(resource: ApiResource, object: KubeObject, options: ApplyOptions): Promise<KubeObject> {
    const path = objectPath(resource, object.metadata, options.subresource);
    // The server reads an apply as YAML.
    const text = escapeForYaml(stringifyJson(object));
    return await this.#write("apply", "PATCH", path, { type: "application/apply-patch+yaml", text }, options);
  }

  async patch(resource: ApiResource, name: ObjectName, patch: Json, options: PatchOptions = {}): Promise<KubeObject> {
    const body = jsonBody(patch, `application/${options.type ?? "merge"}-patch+json`);
    return await this.#write("patch", "PATCH", objectPath(resource, name, options.subresource), body, options);
  }

  async delete(resource: ApiResource, name: ObjectName, options: DeleteOptions = {}): Promise<KubeObject | undefined> {
    const { uid, resourceVersion, propagation = "Background", signal } = options;
    const body = jsonBody({ propagationPolicy: propagation, preconditions: { uid, resourceVersion } });
    const request = { verb: "delete", method: "DELETE", path: objectPath(resource, name), body, signal };
    const reply = await this.#transport.send({ ...request, guard: this.#guard });
    if (reply.status === 404) return undefined;
    // Some kinds answer with the object even when it is gone.
    const object = this.#objectOf(reply);
    const { deletionTimestamp, finalizers, deletionGracePeriodSeconds } = object.metadata as JsonObject;
    const isTerminating = deletionTimestamp && (asList(finalizers).length > 0 || deletionGracePeriodSeconds !== 0);
    return isTerminating ? object : undefined;
  }

  async read(path: string, { signal, accept }: RequestOptions & { accept?: string } = {}): Promise<Json> {
    return this.#jsonOf(await this.#transport.send({ verb: "get", method: "GET", path, accept, signal }));
  }

  guarded(check: () => void): Client {
    return new HttpClient(this.#transport, this.#log, this.#onClose, () => {
      this.#guard?.();
      check();
    });
  }

  close(): void {
    this.#transport.close();
    this.#onClose();
  }

  async #write(
    verb: string,
    method: string,
    path: string,
    body: ApiRequest["body"],
    { fieldManager, force, dryRun, signal, redact }: WriteOptions & { force?: boolean },
  ): Promise<KubeObject> {
    // An apply refuses unknown fields regardless, so validation would only parse it a second time, for repeated keys.
    const ofApply = verb === "apply" && { force, fieldValidation: "Ignore" };
    path += queryOf({ fieldManager, ...ofApply, dryRun: dryRun ? "All" : undefined });
    return this.#objectOf(await this.#transport.send({ verb, method, path, body, signal, guard: this.#guard }), redact);
  }

  #objectOf(reply: Reply, redact?: Redact): KubeObject {
    const object = this.#jsonOf(reply, redact);
    if (!isObject(object) || !isObject(object.metadata)) throw this.#unexpected("a Kubernetes object");
    return object as KubeObject;
  }

  #jsonOf(reply: Reply, redact: Redact = String): Json {
    if (reply.status >= 300) throw errorOfReply(reply);
    if (reply.headers.warning) this.#warnOnce(reply.headers.warning, redact);
    try {
      return parseJson(reply.text);
    } catch {
      throw this.#unexpected("complete JSON");
    }
  }

  #warnOnce(header: string, redact: Redact): void {
    for (const [, quoted] of header.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      if (this.#warnings.has(quoted!)) continue;
      if (this.#warnings.size === MOST_WARNINGS) this.#warnings.clear();
      this.#warnings.add(quoted!);
      this.#log.warn("The API server sent a warning", { warning: redact(quoted!.replace(/\\(.)/g, "$1")) });
    }
  }

  #unexpected(expected: string): ConnectionError {
    return new ConnectionError(`The answer from the API server at ${this.server} is not ${expected}`);
  }
}

function jsonBody(value: Json, type = "application/json"): ApiRequest["body"] {
  return { type, text: stringifyJson(value) };
}

function errorOfReply({ status, text }: Reply): ApiError {
  const body = jsonObjectIn(text);
  if (typeof body?.message === "string") return errorOfStatus(status, body);
  // Proxies and unknown API groups answer in plain text or HTML.
  const excerpt = text.slice(0, 300).trim().replace(/\s+/g, " ");
  return new ApiError(status, `${describeStatus(status)}${excerpt && `: ${excerpt}`}`);
}

function errorOfStatus(code: number, { message, reason, details }: JsonObject): ApiError {
  const causes = asList(asObject(details).causes) as StatusCause[];
  return new ApiError(code, asText(message) || describeStatus(code), { reason: asText(reason) || undefined, causes });
}

function describeStatus(code: number): string {
  return `The API server answered ${code} ${STATUS_CODES[code] ?? ""}`.trimEnd();
}
