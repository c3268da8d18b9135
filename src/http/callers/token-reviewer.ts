// Asks the API server what a caller's token may list. Anyone can send a token, so the reviews are rate-limited.
import type { Clock } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { asObject, type JsonObject } from "../../common/json.ts";
import type { Logger } from "../../common/logger.ts";
import { RecentMap } from "../../common/recent-map.ts";
import type { Watched } from "../../controller/view.ts";
import { type RateLimit, TokenBucket } from "../../engine/token-bucket.ts";
import type { Client } from "../../kube/client.ts";
import type { ObjectMeta } from "../../kube/objects.ts";

/** `busy` and `failed` mean that the API server wasn't asked, or didn't say. */
export type Verdict = "allowed" | "unauthenticated" | "forbidden" | "busy" | "failed";

const REMEMBER_MS = 10_000;
const MOST_REMEMBERED = 2000;
const TIMEOUT_MS = 5000;
const TOKEN_RATE = { qps: 5, burst: 20 };
/** One page of the dashboard asks about every entry. */
const ACCESS_RATE = { qps: 20, burst: 200 };
const GROUPS = { TokenReview: "authentication.k8s.io", SubjectAccessReview: "authorization.k8s.io" };

/** A review's status. */
type Reviewed = JsonObject | "busy" | "failed";

interface ReviewerOptions {
  client: Pick<Client, "create">;
  clock: Clock;
  log: Logger;
}

export class TokenReviewer {
  readonly #options: ReviewerOptions;
  readonly #reviews = new RecentMap<{ result: Promise<Reviewed>; until: number }>(MOST_REMEMBERED);
  /** Hashes of tokens that were valid. They have their own rate limit, which made-up tokens can't use up. */
  readonly #known = new RecentMap<true>(MOST_REMEMBERED);
  readonly #limits: Record<"newTokens" | "knownTokens" | "access", TokenBucket>;
  #lastFailure: string | undefined;

  constructor(options: ReviewerOptions) {
    this.#options = options;
    const bucket = (rate: RateLimit) => new TokenBucket(options.clock, rate);
    this.#limits = { newTokens: bucket(TOKEN_RATE), knownTokens: bucket(TOKEN_RATE), access: bucket(ACCESS_RATE) };
  }

  /** Whether the token may list all that an entry watches. It never rejects. */
  async mayList(token: string, { group, plural: resource, namespaces }: Watched): Promise<Verdict> {
    const hash = shortHash(token);
    const limit = this.#known.get(hash) ? this.#limits.knownTokens : this.#limits.newTokens;
    const identity = await this.#review("TokenReview", { token }, limit);
    if (typeof identity === "string") return identity;
    if (identity.authenticated !== true) return "unauthenticated";
    this.#known.set(hash, true);

    const { username: user, uid, groups, extra } = asObject(identity.user);
    for (const namespace of namespaces ?? [undefined]) {
      const spec = { user, uid, groups, extra, resourceAttributes: { verb: "list", group, resource, namespace } };
      const access = await this.#review("SubjectAccessReview", spec, this.#limits.access);
      if (typeof access === "string") return access;
      if (access.allowed !== true) return "forbidden";
    }
    return "allowed";
  }

  #review(kind: keyof typeof GROUPS, spec: JsonObject, limit: TokenBucket): Promise<Reviewed> | Reviewed {
    const key = shortHash(JSON.stringify(spec));
    const now = this.#options.clock.now();
    const remembered = this.#reviews.get(key);
    if (remembered && now < remembered.until) return remembered.result;
    if (limit.take() > 0) return "busy";
    return this.#reviews.set(key, { result: this.#send(kind, spec), until: now + REMEMBER_MS }).result;
  }

  async #send(kind: keyof typeof GROUPS, spec: JsonObject): Promise<Reviewed> {
    const { client, clock, log } = this.#options;
    const [group, plural] = [GROUPS[kind], `${kind.toLowerCase()}s`];
    const resource = { group, version: "v1", kind, plural, namespaced: false, hasStatus: false };
    const review = { apiVersion: `${group}/v1`, kind, metadata: {} as ObjectMeta, spec };
    const deadline = new AbortController();
    const cancel = clock.after(TIMEOUT_MS, () => deadline.abort(new Error("The API server did not answer in time")));
    try {
      return asObject((await client.create(resource, review, { signal: deadline.signal })).status);
    } catch (cause) {
      const error = messageOf(cause);
      if (error !== this.#lastFailure) log.warn("Cannot check the token of a caller of the routes", { error });
      this.#lastFailure = error;
      return "failed";
    } finally {
      cancel();
    }
  }
}
