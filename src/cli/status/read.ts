// Asks a running runtime's routes for one level of `ork status`.
import { json } from "node:stream/consumers";
import { codeOf, UserError } from "../../common/errors.ts";
import { asObject, type Json } from "../../common/json.ts";
import { type CrPage, type CrReport, LARGEST_PAGE } from "../../controller/details.ts";
import type { OperatorInfo } from "../../controller/view.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import { bearer } from "../../kube/credentials.ts";
import { describeNetworkError } from "../../kube/dial.ts";
import { keyOf } from "../../kube/objects.ts";
import { isExposed, PLAIN_HTTP } from "../../kube/proxy-settings.ts";
import { openUrl } from "../../kube/web.ts";
import { crLines, operatorLines, type Overview, overviewLines } from "./views.ts";

const TIMEOUT_MS = 10_000;
const MOST_FAILING = 10;

/** Where the routes are, and the Kubernetes token to show them. */
interface Routes {
  url: URL;
  token?: string;
}

export interface Question extends Routes {
  crd?: string;
  /** `namespace/name`, or a name that only one CR has. */
  name?: string;
  search?: string;
  limit: number;
}

export interface Answer {
  data: Json;
  lines(color: boolean): string[];
}

/** The caller may see figures, but not these CRs. */
class WithheldError extends UserError {}

export async function ask({ url, token, crd, name, search, limit }: Question): Promise<Answer> {
  if (token && isExposed(url)) throw new UserError(`Cannot send ORK_TOKEN to ${url.origin}: ${PLAIN_HTTP}`);
  const routes = { url, token };
  if (crd === undefined) return askOverview(routes);
  if (name !== undefined) {
    const cr = await get<CrReport>(routes, [crd, "cr", ...(await fullName(routes, crd, name)).split("/")]);
    return { data: cr, lines: (color) => crLines(cr, color) };
  }
  const operator = await get<OperatorInfo>(routes, [crd]);
  const page = await get<CrPage>(routes, [crd, "cr"], { limit, ...search && { search } });
  return { data: { ...operator, crs: page }, lines: (color) => operatorLines(operator, page, color) };
}

async function askOverview(routes: Routes): Promise<Answer> {
  const overview = await get<Overview>(routes, []);
  if (!Array.isArray(overview.crds)) throw new UserError(`${routes.url.origin} does not look like Orkestra's routes`);
  let withheld: string[] = [];
  const failing = await Promise.all(overview.crds.map(async ({ name = "", counts }) => {
    const limit = Math.min((counts?.stalled ?? 0) + (counts?.retrying ?? 0), MOST_FAILING);
    if (limit === 0) return [];
    try {
      return (await get<CrPage>(routes, [name, "cr"], { limit })).items.map((cr) => ({ ...cr, crd: name }));
    } catch (error) {
      if (!(error instanceof WithheldError)) throw error;
      withheld = ["", `Some CRs need attention. ${harmless(error.message)}`];
      return [];
    }
  }));
  return { data: overview, lines: (color) => [...overviewLines(overview, failing.flat(), color), ...withheld] };
}

async function fullName(routes: Routes, crd: string, name: string): Promise<string> {
  if (name.includes("/")) return name;
  const { items } = await get<CrPage>(routes, [crd, "cr"], { search: name, limit: LARGEST_PAGE });
  const keys = items.filter((cr) => cr.name === name).map(keyOf);
  if (keys.length > 1) {
    throw new UserError(`Several CRs are named "${name}", so give one of: ${keys.slice(0, 20).join(", ")}`);
  }
  return keys[0] ?? name;
}

async function get<T extends Json>({ url: base, token }: Routes, path: readonly string[], query = {}): Promise<T> {
  const route = ["katalog", ...path].map(encodeURIComponent).join("/");
  const url = new URL(`${base.pathname.replace(/\/$/, "")}/${route}`, base);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, `${value}`);
  const request = { authorization: token && bearer(token, "ORK_TOKEN"), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const { response } = await openUrl(url, request).catch((error) => {
    const cause = codeOf(error) === "ECONNREFUSED" ? "nothing is listening there" : describeNetworkError(error);
    const advice = "Pass --url, or forward the port with kubectl port-forward";
    throw new UserError(`Cannot reach ${base.origin}: ${cause}. ${advice}`);
  });
  const body = await json(response).catch(() => undefined) as Json | undefined;
  const { statusCode: status = 0 } = response;
  if (status < 300 && body) return body as T;
  const { error, hint } = asObject(body);
  const unknown = `${base.origin} answered ${status}, and not as Orkestra does`;
  const message = error ? [error, hint ?? []].flat().join(". ") : unknown;
  throw [401, 403].includes(status) ? new WithheldError(message) : new UserError(message);
}
