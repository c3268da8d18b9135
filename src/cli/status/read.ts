// Asks a running runtime's routes for one level of `ork status`.
import { codeOf, messageOf, UserError } from "../../common/errors.ts";
import { asObject, type Json } from "../../common/json.ts";
import { keyOf } from "../../kube/objects.ts";
import type { CrPage, CrReport } from "../../runtime/insight.ts";
import { crLines, type OperatorDetails, operatorLines, type Overview, overviewLines, type Style } from "./views.ts";

const TIMEOUT_MS = 10_000;
const MOST_FAILING = 10;
const LARGEST_PAGE = 1000;

export interface Question {
  url: URL;
  crd?: string;
  /** `namespace/name`, or a name that only one CR has. */
  name?: string;
  search?: string;
  limit: number;
}

export interface Answer {
  data: Json;
  lines(style: Style): string[];
}

export async function ask({ url, crd, name, search, limit }: Question): Promise<Answer> {
  if (crd === undefined) return askOverview(url);
  if (name !== undefined) {
    const cr = await get<CrReport>(url, [crd, "cr", ...(await fullName(url, crd, name)).split("/")]);
    return { data: cr, lines: (style) => crLines(cr, style) };
  }
  const operator = await get<OperatorDetails>(url, [crd]);
  const page = await get<CrPage>(url, [crd, "cr"], { limit, ...search && { search } });
  return { data: { ...operator, crs: page }, lines: (style) => operatorLines(operator, page, style) };
}

async function askOverview(url: URL): Promise<Answer> {
  const overview = await get<Overview>(url, []);
  if (!Array.isArray(overview.crds)) throw new UserError(`${url.origin} does not look like Orkestra's routes`);
  const failing = await Promise.all(overview.crds.map(async ({ name = "", counts }) => {
    const limit = Math.min((counts?.stalled ?? 0) + (counts?.retrying ?? 0), MOST_FAILING);
    return limit > 0 ? (await get<CrPage>(url, [name, "cr"], { limit })).items.map((cr) => ({ ...cr, crd: name })) : [];
  }));
  return { data: overview, lines: (style) => overviewLines(overview, failing.flat(), style) };
}

async function fullName(url: URL, crd: string, name: string): Promise<string> {
  if (name.includes("/")) return name;
  const { items } = await get<CrPage>(url, [crd, "cr"], { search: name, limit: LARGEST_PAGE });
  const keys = items.filter((cr) => cr.name === name).map(keyOf);
  if (keys.length > 1) {
    throw new UserError(`Several CRs are named "${name}", so give one of: ${keys.slice(0, 20).join(", ")}`);
  }
  return keys[0] ?? name;
}

async function get<T extends Json>(
  base: URL,
  path: readonly string[],
  query: Record<string, string | number> = {},
): Promise<T> {
  const url = new URL(
    `${base.pathname.replace(/\/$/, "")}/${["katalog", ...path].map(encodeURIComponent).join("/")}`,
    base,
  );
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, `${value}`);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch((error: Error) => {
    const isRefused = codeOf(error.cause) === "ECONNREFUSED" || /refused/i.test(`${error.message} ${error.cause}`);
    const cause = isRefused ? "nothing is listening there" : messageOf(error.cause ?? error);
    throw new UserError(
      `Cannot reach ${base.origin}: ${cause}. Pass --url, or forward the port with kubectl port-forward`,
    );
  });
  const body = await response.json().catch(() => undefined) as Json | undefined;
  if (response.ok && body) return body as T;
  const { error, hint } = asObject(body);
  throw new UserError(
    error
      ? [error, hint ?? []].flat().join(". ")
      : `${base.origin} answered ${response.status}, and not as Orkestra does`,
  );
}
