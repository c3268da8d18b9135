// A folder of a Git repository at one revision, fetched by the real `git`.
import { isAbsolute, posix } from "node:path";
import process from "node:process";
import { messageOf } from "../../common/errors.ts";
import { isLoopback } from "../../common/loopback.ts";
import { MIB } from "../../common/numbers.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import { basicAuthorization } from "../../kube/credentials.ts";
import { PLAIN_HTTP } from "../../kube/proxy-settings.ts";
import { type Credentials, type Download, SourceError } from "./download.ts";
import { type Git, MOST_BYTES, outputOf, writeTree } from "./git-tree.ts";
import { complaint, type Finished, inScratchFolder, runProgram } from "./program.ts";
import { fetchTimeout } from "./request.ts";

export interface GitSource {
  /** A URL, `user@host:path`, or a path on this machine. */
  url: string;
  /** A tag, branch or commit; the default branch unless set. */
  ref?: string;
  folder?: string;
  credentials?: Credentials;
  /** Variables that override the process's environment. */
  env?: Environment;
}

const REMOTE_URL = /^(?:https?|ssh|git):\/\/(?:\w[^@/]*@)?[\w[][^@/]*(?:\/|$)|^\w[\w.-]*@\w[\w.-]*:(?![-:])/;
/** What Git forbids in a name, and what would make it an option or a refspec. */
const NOT_A_REF = /^[-+/.]|[\0- \x7f~^:?*[\\]|\.\.|@\{|\/[/.]|[/.]$/;
const COMMIT = /^[\da-f]{7,64}$/i;
const NO_SUCH_REF = /couldn't find remote ref|not our ref|unadvertised object|no such remote ref/;
const OTHER_HASH = /mismatched algorithms|support this repository's object format/;
const REFUSED = /could not read (?:Username|Password)|Authentication failed|error: 40[13]|Permission denied \(/;
const NO_SUCH_REPOSITORY = /repository .*not found|not appear to be a git repo|not valid: |repository not exported/i;
const LASTING = /error: 4(?!08|29)\d\d|certificate|Host key verification|not allowed|dubious ownership|cannot run/;
/** The user's settings for reaching a server. The other `GIT_` variables name a repository or turn tracing on. */
const KEPT_VARIABLES = /^GIT_(?:SSH|SSL_|PROXY_|HTTP_|CONFIG_(?!PARAMETERS)|EXEC_PATH)/;

export function gitDownload({ url, ref, folder: written = "", credentials, env }: GitSource): Download {
  const isPath = isAbsolute(url) || /^(?:file:\/\/\/|\.\.?\/)/.test(url);
  if (/[\0-\x1f\x7f]/.test(url) || !(isPath || REMOTE_URL.test(url))) {
    throw new SourceError("it is not a Git URL: use https://, http://, ssh://, git://, user@host:path or a folder");
  }
  if (/^\w+:\/\/[^/@]*:[^/]*@|^https?:\/\/[^#]*\?/.test(url)) {
    throw new SourceError('a Git URL may hold no password or query: give credentials under "auth"');
  }
  if (ref !== undefined && (!ref || NOT_A_REF.test(ref))) {
    throw new SourceError(`${quote(ref)} is not a valid name for a tag, branch or commit`);
  }
  if (credentials && !isPath && !/^https?:/.test(url)) {
    throw new SourceError('"auth" works only with a Git URL that starts with https:// or http://');
  }
  if (credentials && isExposed(url)) throw new SourceError(PLAIN_HTTP);
  const folder = innerPath(written);
  const from = url.startsWith(".") ? posix.resolve(url) : url;
  // Without "http", no redirect can take a credential helper's password off TLS.
  const protocols = isPath ? "file" : url.startsWith("http:") ? "https:http:ssh:git" : "https:ssh:git";
  const fetchAs = (format: string, into: string, signal: AbortSignal) =>
    inScratchFolder(async (scratch) => {
      const inherited = { ...process.env, ...env };
      const git = gitIn(scratch, protocols, isExposed(url) ? withoutNetrc(inherited, scratch) : inherited, signal);
      outputOf(await git(["init", "--quiet", "--bare", "--template=", `--object-format=${format}`]));
      await writeTree(git, await fetchCommit(git, { url: from, ref, credentials }), folder, into);
    });
  return {
    key: `git+${url}#${ref ?? "HEAD"}${folder && `:${folder}`}`,
    // Only a clone takes its kind of hash from the server, and a clone can't ask for one commit.
    fetch: (into, signal) =>
      fetchAs("sha1", into, signal).catch((error) => {
        if (!OTHER_HASH.test(messageOf(error))) throw error;
        return fetchAs("sha256", into, signal);
      }),
  };
}

/** A path within a repository or a folder, in its shortest form; the root is "". */
export function innerPath(written: string): string {
  const path = posix.normalize(written).replace(/\/$/, "");
  if (/^\/|[\0-\x1f\\]/.test(written) || path.split("/")[0] === "..") {
    throw new SourceError(`the path ${quote(written)} must be relative and stay inside the repository`);
  }
  return path === "." ? "" : path;
}

/** Whether it is plain HTTP to another machine. Git and `URL` disagree on where a host with a backslash ends. */
function isExposed(url: string): boolean {
  return url.startsWith("http:") && (url.includes("\\") || !isLoopback(URL.parse(url)?.hostname ?? ""));
}

/** No setting keeps Git from the `.netrc` in its home, so it gets another home and the same settings. */
function withoutNetrc(env: Environment, home: string): Environment {
  const { HOME = home, GIT_CONFIG_GLOBAL = posix.join(HOME, ".gitconfig") } = env;
  return { ...env, HOME: home, NETRC: undefined, GIT_CONFIG_GLOBAL };
}

function gitIn(repository: string, protocols: string, inherited: Environment, signal: AbortSignal): Git {
  const settings = Object.entries({
    "core.hooksPath": "/dev/null",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": `${Math.ceil(fetchTimeout(inherited) / 1000)}`,
  });
  return (args, { input, config = [] } = {}) => {
    const env = {
      ...environmentWith(inherited, [...settings, ...config]),
      GIT_DIR: repository,
      GIT_ALLOW_PROTOCOL: protocols,
      GIT_TERMINAL_PROMPT: "0",
      GIT_ASKPASS: "",
      GIT_TRACE2: "0",
      GIT_TRACE2_EVENT: "0",
      GIT_TRACE2_PERF: "0",
      SSH_ASKPASS_REQUIRE: "never",
      GCM_INTERACTIVE: "never",
      LC_ALL: "C",
    };
    return runProgram("git", args, { cwd: repository, env, input, signal, mostOutputBytes: MOST_BYTES + 4 * MIB });
  };
}

/** Settings go in the environment, since other users of the machine can read a command line. */
function environmentWith(inherited: Environment, config: readonly (readonly [string, string])[]): Environment {
  const env = Object.fromEntries(
    Object.entries(inherited).filter(([name]) => !name.startsWith("GIT_") || KEPT_VARIABLES.test(name)),
  );
  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  for (const [key, value] of config) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: `${count}` };
}

async function fetchCommit(git: Git, source: GitSource): Promise<string> {
  const { ref = "HEAD" } = source;
  let fetched = await fetchRefs(git, source, ["--depth=1"], [ref]);
  // Some servers can't give a shallow copy.
  if (!fetched.ok && /support shallow/.test(fetched.stderr)) fetched = await fetchRefs(git, source, [], [ref]);
  // No server takes a shortened commit, and some take only the tips of branches.
  const needsHistory = !fetched.ok && COMMIT.test(ref) && NO_SUCH_REF.test(fetched.stderr);
  if (needsHistory) {
    fetched = await fetchRefs(git, source, [], ["+refs/heads/*:refs/found/heads/*", "+refs/tags/*:refs/found/tags/*"]);
  }
  if (!fetched.ok && !NO_SUCH_REF.test(fetched.stderr)) throw failureOf(fetched.stderr, source);
  const found = fetched.ok && await git(["rev-parse", "--verify", `${needsHistory ? ref : "FETCH_HEAD"}^{commit}`]);
  if (found && found.ok) return found.stdout.toString().trim();
  throw new SourceError(
    source.ref ? `the repository has no tag, branch or commit ${quote(ref)}` : "the repository has no default branch",
  );
}

async function fetchRefs(git: Git, source: GitSource, flags: string[], refs: string[]): Promise<Finished> {
  const { url, credentials } = source;
  const args = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", ...flags, "--", url, ...refs];
  const stored = ["credential.helper", `http.${url}.extraHeader`, `http.${url}.cookieFile`];
  if (isExposed(url)) return await git(args, { config: stored.map((key) => [key, ""]) });
  // A proxy would carry a request for loopback off this machine.
  const direct: [string, string][] = url.startsWith("http:") ? [[`http.${url}.proxy`, ""]] : [];
  if (!credentials) return await git(args, { config: direct });
  const [first, second] = authorizationsOf(credentials);
  const fetched = await fetchWith(first);
  return second && !fetched.ok && REFUSED.test(fetched.stderr) ? await fetchWith(second) : fetched;

  function fetchWith(authorization: string): Promise<Finished> {
    return git(args, {
      config: [
        [`http.${url}.extraHeader`, ""],
        [`http.${url}.extraHeader`, `Authorization: ${authorization}`],
        // Git would send the header on to wherever it is redirected.
        [`http.${url}.followRedirects`, "false"],
        ["credential.helper", ""],
        ...direct,
      ],
    });
  }
}

/** GitHub and GitLab take a token for Git only as a password. */
function authorizationsOf(credentials: Credentials): [string, string?] {
  return credentials.type === "basic"
    ? [basicAuthorization(credentials.username, credentials.password)]
    : [`Bearer ${credentials.token}`, basicAuthorization("x-access-token", credentials.token)];
}

function failureOf(output: string, { url, credentials }: GitSource): SourceError {
  // A server's own words might repeat what it was sent.
  const stderr = output.replace(/^remote: .*\n?/gm, "");
  if (REFUSED.test(stderr)) {
    if (stderr.includes("Permission denied (")) return new SourceError("the server accepted no SSH key");
    if (isExposed(url)) return new SourceError(`the server wants credentials, and ${PLAIN_HTTP}`);
    return new SourceError(
      credentials ? "the server refused the credentials" : 'the server wants credentials: give them under "auth"',
    );
  }
  if (/error: 30\d/.test(stderr)) {
    return new SourceError("the server redirects, and credentials follow no redirect in Git: give the final URL");
  }
  if (NO_SUCH_REPOSITORY.test(stderr)) return new SourceError("there is no Git repository there");
  if (stderr.includes("Operation too slow")) return new SourceError("the download stalled", { transient: true });
  const sent = credentials ? authorizationsOf(credentials).map((header) => header?.replace(/^\w+ /, "")) : [];
  const secrets = [...sent, credentials?.type === "basic" && credentials.password];
  const said = stderr.replace(/^(?:fatal|error): (?:unable to access '.*?': )?/gm, "");
  const masked = secrets.reduce<string>((text, secret) => secret ? text.replaceAll(secret, "***") : text, said);
  return new SourceError(`git failed: ${complaint(masked)}`, { transient: !LASTING.test(stderr) });
}
