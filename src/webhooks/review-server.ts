import { Buffer } from "node:buffer";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { Socket } from "node:net";
import type { CertificateAndKey } from "../common/certificates.ts";
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { isObject, type JsonObject, parseJson, stringifyJson } from "../common/json.ts";
import { type ListenAddress, listenOn } from "../common/listen.ts";
import type { Logger } from "../common/logger.ts";
import { MIB } from "../common/numbers.ts";

/** For the bodies of all the reviews under way. */
const MOST_BYTES_HELD = 256 * MIB;
/** The longest that the API server waits for a webhook. */
const BODY_TIMEOUT_MS = 30_000;
/** Longer than the API server's 90 s, so that it never sends on a connection that we are closing. */
const IDLE_TIMEOUT_MS = 120_000;
const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 2000;

export interface ReviewRoute {
  mostBytes: number;
  /** Throws a `UserError` if the review is malformed. */
  answer(review: JsonObject): Promise<JsonObject>;
}

class Refusal extends UserError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Takes JSON reviews over HTTPS. It completes no handshake until it has been given a certificate. */
export class ReviewServer {
  readonly #routes: ReadonlyMap<string, ReviewRoute>;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();
  #bytesHeld = 0;
  #underWay = 0;
  /** Set while closing. */
  #onIdle: (() => void) | undefined;

  constructor(routes: ReadonlyMap<string, ReviewRoute>, { clock, log }: { clock: Clock; log: Logger }) {
    this.#routes = routes;
    this.#clock = clock;
    this.#log = log;
    this.#server = createServer(
      { keepAliveTimeout: IDLE_TIMEOUT_MS, handshakeTimeout: HANDSHAKE_TIMEOUT_MS, noDelay: true },
      (request, response) => void this.#handle(request, response),
    );
    this.#server.on("connection", (socket: Socket) => {
      this.#sockets.add(socket);
      socket.once("close", () => this.#sockets.delete(socket));
    });
  }

  async listen(address: ListenAddress): Promise<ListenAddress> {
    const bound = await listenOn(this.#server, address);
    this.#server.on("error", (error) => this.#log.error("Cannot accept a connection", { error: messageOf(error) }));
    return bound;
  }

  /** Open connections carry on as they are. */
  present({ certificatePem, keyPem }: CertificateAndKey): void {
    this.#server.setSecureContext({ cert: certificatePem, key: keyPem, minVersion: "TLSv1.2" });
  }

  /** Lets the reviews under way finish first. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    const idle = new AbortController();
    this.#onIdle = () => idle.abort();
    if (this.#underWay > 0) await sleep(this.#clock, CLOSE_TIMEOUT_MS, idle.signal);
    this.#server.closeAllConnections();
    // Those that never finished their handshake are not among the server's connections.
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const held = { bytes: 0 };
    this.#underWay++;
    response.once("close", () => {
      if (--this.#underWay === 0) this.#onIdle?.();
    });
    try {
      const route = this.#routeOf(request, response);
      const review = parseReview(await this.#read(request, route.mostBytes, held));
      send(response, 200, await route.answer(review));
    } catch (error) {
      const isOurs = !(error instanceof UserError);
      this.#log[isOurs ? "error" : "debug"]("Cannot answer a review", { path: request.url, error: messageOf(error) });
      if (isOurs) send(response, 500, { error: "Internal error: the log has the cause" });
      else send(response, error instanceof Refusal ? error.status : 400, { error: error.message });
    } finally {
      this.#bytesHeld -= held.bytes;
    }
  }

  #routeOf({ url = "", method }: IncomingMessage, response: ServerResponse): ReviewRoute {
    // Only the last segment counts, since a proxy in front may or may not strip the URL's prefix.
    const path = url.split("?", 1)[0]!;
    const route = this.#routes.get(path.slice(path.lastIndexOf("/")));
    if (!route) throw new Refusal(404, `No such route. There are: ${[...this.#routes.keys()].join(", ")}`);
    if (method === "POST") return route;
    response.setHeader("allow", "POST");
    throw new Refusal(405, "Send the review with POST");
  }

  #read(request: IncomingMessage, mostBytes: number, held: { bytes: number }): Promise<Buffer[]> {
    const tooLarge = () => new Refusal(413, `The review is larger than the limit of ${mostBytes / MIB} MiB`);
    if (Number(request.headers["content-length"]) > mostBytes) throw tooLarge();
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      const cancel = this.#clock.after(BODY_TIMEOUT_MS, () => refuse(new Refusal(408, "The review came too slowly")));
      const take = (chunk: Buffer) => {
        chunks.push(chunk);
        held.bytes += chunk.length;
        this.#bytesHeld += chunk.length;
        if (held.bytes > mostBytes) refuse(tooLarge());
        else if (this.#bytesHeld > MOST_BYTES_HELD) refuse(new Refusal(503, "Too many large reviews are under way"));
      };
      function refuse(refusal: Refusal): void {
        cancel();
        request.off("data", take);
        chunks.length = 0;
        reject(refusal);
      }
      request.on("data", take).on("error", () => refuse(new Refusal(400, "The review was cut short")));
      request.on("end", () => {
        cancel();
        resolve(chunks);
      });
    });
  }
}

/** Empties `chunks`, since a finished request would hold them until a full garbage collection. */
function parseReview(chunks: Buffer[]): JsonObject {
  const text = (chunks.length === 1 ? chunks.pop()! : Buffer.concat(chunks.splice(0))).toString();
  let review;
  try {
    review = parseJson(text);
  } catch (error) {
    throw new UserError(`The review is not JSON: ${messageOf(error)}`);
  }
  if (!isObject(review)) throw new UserError("The review is not a JSON object");
  return review;
}

function send(response: ServerResponse, status: number, body: JsonObject): void {
  const bytes = Buffer.from(stringifyJson(body));
  // Otherwise the rest of a refused body would have to be read.
  if (status > 400) response.setHeader("connection", "close");
  response.writeHead(status, { "content-type": "application/json", "content-length": bytes.length });
  response.end(bytes);
}
