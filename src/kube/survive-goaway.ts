import type { Http2Session } from "node:http2";
import process from "node:process";
import { setImmediate } from "node:timers";

/**
 * A session with no streams destroys itself on GOAWAY. Deno 2.9 then frees it while its parser is still using it, which
 * can crash the process. So from then on, destroying waits until the parser has returned.
 */
export function surviveGoaway<Session extends Http2Session>(session: Session): Session {
  if (!process.versions.deno) return session;
  const destroy = session.destroy.bind(session);
  session.once("goaway", () => {
    session.destroy = (error, code) => void setImmediate(destroy, error, code);
  });
  return session;
}
