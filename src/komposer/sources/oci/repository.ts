// One repository of a registry, through the OCI distribution API.
import { asList, asText, getKey, jsonObjectIn } from "../../../common/json.ts";
import { MIB } from "../../../common/numbers.ts";
import { quote } from "../../../katalog/diagnostics.ts";
import type { Environment } from "../../../kube/access.ts";
import { MOST_UNPACKED_BYTES } from "../archive.ts";
import { type Credentials, SourceError } from "../download.ts";
import { type Reply, request, type RequestOptions, statusError } from "../request.ts";
import { type RegistryCredentials, storedCredentials } from "./docker-credentials.ts";
import { logIn } from "./login.ts";
import { digestOf, type Layer, MANIFEST_TYPE, verifyDigest } from "./manifest.ts";
import { DIGEST, isDockerHub, mayBePlain, originOf, type Reference } from "./reference.ts";

const MOST_MANIFEST_BYTES = 4 * MIB;
export const BLOBS_AT_ONCE = 4;
// Unsupported manifest types are accepted too, so that the error can name the type instead of being a 404.
const ACCEPTED = [
  MANIFEST_TYPE,
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");

export interface RepositoryOptions {
  actions: "pull" | "pull,push";
  /** Docker's stored ones unless given. */
  credentials?: Credentials;
  env: Environment;
  signal: AbortSignal;
}

type Exchange = Partial<Pick<RequestOptions, "method" | "headers" | "body" | "limit" | "digest">>;

export class Repository {
  readonly #reference: Reference;
  readonly #options: RepositoryOptions;
  readonly #name: string;
  readonly #base: URL;
  /** Our credentials. They are looked up only when the registry asks for some. */
  #own: RegistryCredentials | undefined;
  #session: Promise<Credentials | undefined> = Promise.resolve(undefined);

  constructor(reference: Reference, options: RepositoryOptions) {
    const { host, repository } = reference;
    this.#reference = reference;
    this.#options = options;
    this.#name = isDockerHub(host) && !repository.includes("/") ? `library/${repository}` : repository;
    this.#base = new URL(`${originOf(host, options.env)}/v2/${this.#name}/`);
  }

  async getManifest(): Promise<Uint8Array> {
    const { digest, tag = "latest" } = this.#reference;
    const reply = await this.#send(`manifests/${digest ?? tag}`, { headers: { accept: ACCEPTED } });
    if (reply.status === 404) {
      const what = digest ? `digest ${digest}` : `tag ${quote(tag)}`;
      throw new SourceError(`the registry has no ${what} of ${quote(this.#name)} (404 Not Found)`);
    }
    this.#expect(reply, 200);
    const expected = digest ?? asText(reply.headers["docker-content-digest"]);
    if (DIGEST.test(expected)) verifyDigest(reply.body, expected, "the manifest");
    return reply.body;
  }

  /** The digest that the tag points to, if there is such a tag. */
  async taggedDigest(): Promise<string | undefined> {
    const reply = await this.#send(`manifests/${this.#reference.tag}`, { headers: { accept: ACCEPTED } });
    if (reply.status === 404) return undefined;
    this.#expect(reply, 200);
    return digestOf(reply.body);
  }

  async getBlob({ digest, size, title }: Layer): Promise<Uint8Array> {
    const what = title ? `the layer ${quote(title)}` : "a layer";
    const limit = Math.min(MOST_UNPACKED_BYTES, (Math.floor(size / MIB) + 1) * MIB);
    const reply = await this.#send(`blobs/${digest}`, { limit, digest });
    if (reply.status === 404) throw new SourceError(`${what} is missing from the registry (404 Not Found)`);
    this.#expect(reply, 200);
    if (reply.body.length !== size) {
      throw new SourceError(`${what} should have ${size} bytes, but has ${reply.body.length}`);
    }
    verifyDigest(reply.body, digest, what);
    return reply.body;
  }

  async putBlob(body: Uint8Array): Promise<void> {
    const digest = digestOf(body);
    if ((await this.#send(`blobs/${digest}`, { method: "HEAD" })).status === 200) return;
    const started = await this.#send("blobs/uploads/", { method: "POST", body: new Uint8Array() });
    this.#expect(started, 202);
    const { location } = started.headers;
    const url = location ? URL.parse(location, started.url.href) : null;
    if (!url) throw new SourceError("the registry did not say where to upload to");
    url.username = url.password = "";
    url.search += `${url.search ? "&" : ""}digest=${digest}`;
    const headers = { "content-type": "application/octet-stream" };
    this.#expect(await this.#send(url.href, { method: "PUT", headers, body }), 201);
  }

  async putManifest(body: Uint8Array): Promise<void> {
    const headers = { "content-type": MANIFEST_TYPE };
    const reply = await this.#send(`manifests/${this.#reference.tag}`, { method: "PUT", headers, body });
    this.#expect(reply, 201);
    const stored = asText(reply.headers["docker-content-digest"]);
    if (DIGEST.test(stored)) verifyDigest(body, stored, "the manifest");
  }

  /** Only the registry's own origin is given credentials, or may ask for them. */
  async #send(path: string, exchange: Exchange): Promise<Reply> {
    const { env, signal } = this.#options;
    const url = new URL(path, this.#base);
    this.#checkTransport(url);
    const attempt = async (session?: Promise<Credentials | undefined>) => {
      const credentials = url.origin === this.#base.origin ? await session : undefined;
      const reply = await request(url, { limit: MOST_MANIFEST_BYTES, ...exchange, credentials, env, signal });
      this.#checkTransport(reply.url);
      return reply;
    };
    const used = this.#session;
    const challenge = await attempt(used);
    if (challenge.status !== 401 || challenge.url.origin !== this.#base.origin) return challenge;
    const credentials = this.#own ??= this.#options.credentials ??
      await storedCredentials(this.#reference.host, env, signal);
    if (credentials?.type === "bearer" && !challenge.authenticated) {
      const direct = Promise.resolve(credentials);
      const reply = await attempt(direct);
      if (reply.status !== 401 && reply.status !== 403) {
        this.#session = direct;
        return reply;
      }
    }
    // Requests that find the same token expired share one new one.
    if (this.#session === used) {
      const scope = `repository:${this.#name}:${this.#options.actions}`;
      this.#session = logIn({ challenge, scope, credentials, env, signal });
    }
    const reply = await attempt(this.#session);
    if (reply.status === 401) throw this.#failure(reply);
    return reply;
  }

  #checkTransport(url: URL): void {
    if (url.protocol === "https:" || url.protocol === "http:" && mayBePlain(url, this.#options.env)) return;
    throw new SourceError(`the registry refers to ${quote(url.host)} without HTTPS`);
  }

  #expect(reply: Reply, status: number): void {
    if (reply.status !== status) throw this.#failure(reply);
  }

  /** Of the registry's own words only the error code is shown, since the rest may repeat a credential. */
  #failure({ status, body, authenticated }: Reply): SourceError {
    const { message, transient } = statusError({ status, authenticated: authenticated && !!this.#own });
    if (status === 401 || status === 403) {
      const advice = this.#own ? "" : `. Log in with "docker login ${this.#reference.host}"`;
      return new SourceError(message + advice);
    }
    const code = asText(getKey(asList(jsonObjectIn(body)?.errors)[0], "code"));
    return new SourceError(/^[A-Z_]{1,40}$/.test(code) ? `${message} (${code})` : message, { transient });
  }
}
