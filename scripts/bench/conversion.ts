// Times `/convert` for katalogs/versioned-website: in the handler, and from a client in another process.
import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { Agent, request } from "node:https";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { percentile, sum } from "./support/statistics.ts";

const KATALOG = fileURLToPath(new URL("../../katalogs/versioned-website/", import.meta.url));
const GROUP = "demo.orkestra.io";
const CASES = [{ objects: 1, rounds: 20_000 }, { objects: 500, rounds: 100 }];

function reviewOf(objects: number): string {
  const websites = Array.from({ length: objects }, (_, index) => ({
    apiVersion: `${GROUP}/v1alpha1`,
    kind: "Website",
    metadata: {
      name: `site-${index}`,
      namespace: "default",
      uid: crypto.randomUUID(),
      generation: 1,
      creationTimestamp: "2026-01-05T09:30:00Z",
    },
    spec: { image: "nginx:1.27", replicas: 2, theme: "dark" },
  }));
  return JSON.stringify({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "ConversionReview",
    request: { uid: crypto.randomUUID(), desiredAPIVersion: `${GROUP}/v1`, objects: websites },
  });
}

/** Times `rounds` calls, after a quarter as many to warm up. */
async function measure(label: string, rounds: number, call: () => Promise<string>): Promise<void> {
  const times: number[] = [];
  for (let round = -rounds / 4; round < rounds; round++) {
    const start = performance.now();
    const answer = await call();
    if (round >= 0) times.push(performance.now() - start);
    if (!answer.includes('"seo"')) throw new Error(`The conversion failed: ${answer}`);
  }
  console.log(`${label}: mean ${(sum(times) / rounds).toFixed(4)} ms, p95 ${percentile(times, 95).toFixed(4)} ms`);
}

async function callOverTls(port: string, ca: string): Promise<void> {
  const agent = new Agent({ keepAlive: true, maxSockets: 1, ca });
  for (const { objects, rounds } of CASES) {
    const body = Buffer.from(reviewOf(objects));
    const options = { agent, host: "127.0.0.1", port, path: "/convert?timeout=30s", method: "POST" };
    await measure(`Kept-alive TLS, batch of ${objects}`, rounds, () =>
      new Promise((resolve, reject) => {
        request(options, (response) => {
          let text = "";
          response.setEncoding("utf8").on("data", (chunk) => text += chunk).on("end", () => resolve(text));
        }).on("error", reject).end(body);
      }));
  }
  agent.destroy();
}

async function serve(): Promise<void> {
  const { createAuthority, issueCertificate } = await import("../../src/common/certificates.ts");
  const { systemClock: clock } = await import("../../src/common/clock.ts");
  const { asObject, parseJson, stringifyJson } = await import("../../src/common/json.ts");
  const { silentLogger: log } = await import("../../src/common/logger.ts");
  const { Diagnostics } = await import("../../src/katalog/diagnostics.ts");
  const { load } = await import("../../src/api/compile.ts");
  const { Metrics } = await import("../../src/runtime/metrics.ts");
  const { answerConversion } = await import("../../src/server/webhooks/conversion-review.ts");
  const { MIB, ReviewServer } = await import("../../src/server/webhooks/review-server.ts");
  const { ServedKind } = await import("../../src/server/webhooks/served-kind.ts");

  const diagnostics = new Diagnostics();
  const [conversion] = (await load([`${KATALOG}katalog.yaml`], {}, diagnostics)).conversions;
  const events = { record: () => process.stderr.write("A conversion had a problem\n") };
  const kinds = new Map([[`${GROUP}/Website`, new ServedKind(conversion!, { clock, metrics: new Metrics(), events })]]);
  for (const { objects, rounds } of CASES) {
    const text = reviewOf(objects);
    const handle = async () => stringifyJson(await answerConversion(asObject(parseJson(text)), kinds));
    await measure(`Handler, JSON in and out, batch of ${objects}`, rounds, handle);
  }

  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
  const authority = await createAuthority({ commonName: "Benchmark CA", ...validity });
  const server = new ReviewServer(
    new Map([["/convert", { mostBytes: MIB, answer: (review) => answerConversion(review, kinds) }]]),
    { clock, log },
  );
  const { port } = await server.listen({ host: "127.0.0.1", port: 0 });
  server.present(
    await issueCertificate(authority, {
      commonName: "Benchmark",
      usages: ["server"],
      hosts: ["127.0.0.1"],
      ...validity,
    }),
  );
  try {
    const command = [...process.versions.deno ? ["run", "-A"] : [], fileURLToPath(import.meta.url)];
    const client = await promisify(execFile)(process.execPath, [...command, `${port}`, authority.certificatePem]);
    process.stdout.write(client.stdout);
  } finally {
    await server.close();
  }
}

const [port, ca] = process.argv.slice(2);
await (port && ca ? callOverTls(port, ca) : serve());
