import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import type { CertificateAndKey } from "../common/certificates.ts";
import { sleep } from "../common/clock.ts";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import type { CertificateSource, SourceOptions } from "./certificate-source.ts";
import { keyMatches } from "./certificate-store.ts";

/** Polled, because a file watch misses the symlink swap by which a mounted Secret changes. */
const POLL_INTERVAL_MS = 1000;

type Options = SourceOptions & { cert: string; key: string };

/** A certificate that something else issues, such as cert-manager. */
export class CertificateFiles implements CertificateSource {
  readonly bundle = undefined;
  readonly #options: Options;
  #presented: CertificateAndKey | undefined;

  constructor(options: Options) {
    this.#options = options;
  }

  /** Loads only the first certificate. After that, `run` reloads the files and logs their faults. */
  async refresh(): Promise<void> {
    if (!this.#presented) await this.#load();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#options;
    for (let failures = 0;;) {
      await sleep(clock, POLL_INTERVAL_MS, signal);
      if (signal.aborted) return;
      try {
        await this.#load();
        failures = 0;
      } catch (error) {
        // One failure is not logged, since the certificate may have been replaced just before its key.
        if (++failures === 2) log.error("Keeping the previous webhook certificate", { error: messageOf(error) });
      }
    }
  }

  async #load(): Promise<void> {
    const { cert, key, host, log, present } = this.#options;
    const pair = { certificatePem: await read(cert, "certificate"), keyPem: await read(key, "key") };
    if (pair.certificatePem === this.#presented?.certificatePem && pair.keyPem === this.#presented.keyPem) return;
    try {
      if (!keyMatches(pair)) throw new UserError("the key belongs to another certificate");
      present(pair);
    } catch (error) {
      throw new UserError(`Cannot use "${cert}" and "${key}" as a PEM certificate and its key: ${messageOf(error)}`);
    }
    const certificate = new X509Certificate(pair.certificatePem);
    if (this.#presented) log.info("Reloaded the webhook certificate", { expires: certificate.validTo });
    this.#presented = pair;
    if (!(isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))) {
      log.warn("The webhook certificate lacks the name that the API server will expect", { host, file: cert });
    }
  }
}

async function read(path: string, what: string): Promise<string> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    const cause = codeOf(error) === "ENOENT" ? "there is no such file" : messageOf(error);
    throw new UserError(`Cannot read the TLS ${what} "${path}": ${cause}`);
  }
}
