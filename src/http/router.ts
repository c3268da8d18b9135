import type * as Oak from "@oakserver/oak";
import type { Answer } from "./answer.ts";
import type { Caller } from "./callers/caller.ts";
import type { Probed } from "./probes.ts";
import { type Asked, noRoute, type Route, routesOf } from "./routes.ts";

/** oak's npm build names undici's Request, and uses the standard one. */
type OakRequest = Request & Parameters<Oak.Application["handle"]>[0];
type Match = { route?: Route; params?: Asked["params"] };

/** Answers a GET of a path and its query. The routes know the client only as `caller`, and see none of its headers. */
export type Router = (target: string, caller: Caller) => Promise<Answer>;

export async function createRouter(probed: Probed): Promise<Router> {
  const oak = await importOak();
  const router = new oak.Router<Match>();
  for (const [path, route] of routesOf(probed)) {
    router.get(path, ({ state, params }) => Object.assign(state, { route, params }));
  }
  return async (target, caller) => {
    const request = new Request(`http://orkestra${target}`) as OakRequest;
    const match: Match = {};
    await new oak.Application({ state: match, contextState: "alias" }).use(router.routes()).handle(request);
    const { route = noRoute, params = {} } = match;
    return await route({ caller, params, query: new URL(request.url).searchParams });
  };
}

/** Imports oak without its warning about `send()`, which isn't used here. */
async function importOak(): Promise<typeof Oak> {
  const { warn } = console;
  console.warn = (...values: unknown[]) => {
    if (!String(values[0]).startsWith("oak send()")) warn(...values);
  };
  try {
    return await import("@oakserver/oak");
  } finally {
    console.warn = warn;
  }
}
