import type { Application } from "@oakserver/oak";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { INTERNAL_ERROR } from "./answer.ts";
import { importOak } from "./oak.ts";
import { addRoutes, replyNoRoute, type Routed, send } from "./routes.ts";

/** oak's npm build names undici's Request and Response, and uses the standard ones. */
type OakRequest = Request & Parameters<Application["handle"]>[0];
type OakResponse = NonNullable<Awaited<ReturnType<Application["handle"]>>>;

/** Answers a GET of a path and its query. */
export type Handler = (target: string) => Promise<OakResponse>;

export async function createHandler(routed: Routed, log: Logger): Promise<Handler> {
  const oak = await importOak();
  const router = new oak.Router();
  addRoutes(router, routed);
  const application = new oak.Application({ logErrors: false, contextState: "empty" });
  application.use(async (context, next) => {
    try {
      await next();
    } catch (error) {
      log.error("Cannot answer a request", { path: context.request.url.pathname, error: messageOf(error) });
      send(context, INTERNAL_ERROR);
    }
  });
  application.use(router.routes());
  application.use(replyNoRoute);
  return async (target) => {
    // No route depends on the client's Host or other headers, so none are passed on.
    const result = await application.handle(new Request(`http://orkestra${target}`) as OakRequest);
    if (!result) throw new Error("The route gave no response");
    return result;
  };
}
