import { scryptSync } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MAX_BYTES } from "../../katalog/limits.ts";
import type { Environment } from "../../kube/access.ts";
import { type Credentials, type Download, SourceError } from "./download.ts";
import { type Reply, request, statusError } from "./request.ts";

/** The name of the one file in the folder. Digests in lock files depend on it. */
export const DOWNLOADED_FILE = "content";

export function httpDownload(url: string, credentials?: Credentials, env?: Environment): Download {
  return {
    key: urlKey(url),
    async fetch(into, signal) {
      const reply = await request(url, { credentials, signal, env, limit: MAX_BYTES });
      if (reply.status !== 200 && reply.status !== 203) throw statusError(reply);
      if (isWebPage(reply)) {
        throw new SourceError("the server sent an HTML page, such as a login page, in place of the file");
      }
      await writeFile(join(into, DOWNLOADED_FILE), reply.body, { mode: 0o600 });
    },
  };
}

/** The query is hashed like a password, since it may be one and lock files get published. */
export function urlKey(url: string): string {
  const { origin, pathname, search } = new URL(url);
  const place = origin + pathname;
  return search ? `${place}?query-${scryptSync(search, place, 12, { N: 2 ** 14, r: 8, p: 1 }).toString("hex")}` : place;
}

/** The content type alone can't tell: some servers call everything HTML. */
function isWebPage({ headers, body }: Reply): boolean {
  const start = body.toString("utf8", 0, 1024).trimStart();
  return /^<(!doctype html|html|head|body)\b/i.test(start) ||
    start.startsWith("<") && /html/i.test(headers["content-type"] ?? "");
}
