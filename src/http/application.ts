import type { Application } from "@oakserver/oak";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { INTERNAL_ERROR } from "./answer.ts";
import type { Caller } from "./callers/caller.ts";
import { importOak } from "./oak.ts";
import { addRoutes, replyNoRoute, type Routed, type RouteState, send } from "./routes.ts";

/** oak's npm build names undici's Request and Response, and uses the standard ones. */
type OakRequest = Request & Parameters<Application["handle"]>[0];
type OakResponse = NonNullable<Awaited<ReturnType<Application["handle"]>>>;

/** Answers a GET of a path and its query. */
export type Handler = (target: string, caller: Caller) => Promise<OakResponse>;

export async function createHandler(routed: Routed, log: Logger): Promise<Handler> {
  const oak = await importOak();
  const router = new oak.Router<RouteState>();
  addRoutes(router, routed);
  const callers = new WeakMap<object, Caller>();
  const application = new oak.Application<RouteState>({ logErrors: false, contextState: "empty" });
  application.use(async (context, next) => {
    context.state.caller = callers.get(context.request.source!)!;
    try {
      await next();
    } catch (error) {
      log.error("Cannot answer a request", { path: context.request.url.pathname, error: messageOf(error) });
      send(context, INTERNAL_ERROR);
    }
  });
  application.use(router.routes());
  application.use(replyNoRoute);
  return async (target, caller) => {
    // The routes know the client only as `caller`, so none of its headers are passed on.
    const request = new Request(`http://orkestra${target}`);
    callers.set(request, caller);
    const result = await application.handle(request as OakRequest);
    if (!result) throw new Error("The route gave no response");
    return result;
  };
}
