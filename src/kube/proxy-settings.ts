import { BlockList, isIP } from "node:net";
import { UserError } from "../common/errors.ts";
import { isLoopback } from "../common/loopback.ts";
import { type Environment, hostOf, portOf } from "./access.ts";

export const PLAIN_HTTP = "plain HTTP carries credentials only to loopback. Use HTTPS";

/** `origin` names the setting in errors, which leave out its value because that may hold a password. */
export function parseProxyUrl(text: string, origin: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (url?.hostname && /^(https?|socks5h?):$/.test(url.protocol)) return url;
  throw new UserError(`The value of ${origin} must be an http, https or socks5 URL`);
}

/** The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for a server, by the rules that kubectl follows. */
export function proxyFromEnvironment(server: URL, env: Environment): URL | undefined {
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;
  return isLoopback(server.hostname) || isExcepted(server, env) ? undefined : parseProxyUrl(proxy, variable);
}

/** Whether credentials for a URL could be read on the way. Loopback is never reached through a proxy. */
export function isExposed(url: URL): boolean {
  return url.protocol !== "https:" && !isLoopback(url.hostname);
}

function isExcepted(server: URL, env: Environment): boolean {
  const rules = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  return rules.some((rule) => matches(rule.trim(), hostOf(server), portOf(server)));
}

function matches(rule: string, host: string, port: number): boolean {
  if (rule === "*") return true;
  const [address = "", bits] = rule.split("/");
  if (isIP(address)) return inSubnet(host, address, bits);
  const [, name, rulePort] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(rule) ?? [];
  if (!name || (rulePort && Number(rulePort) !== port)) return false;
  if (isIP(name)) return inSubnet(host, name, undefined);
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inSubnet(host: string, address: string, bits: string | undefined): boolean {
  if (isIP(host) !== isIP(address)) return false;
  const [family, width] = isIP(address) === 4 ? ["ipv4", 32] as const : ["ipv6", 128] as const;
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const subnet = new BlockList();
  subnet.addSubnet(address, Number(bits ?? width), family);
  return subnet.check(host, family);
}
