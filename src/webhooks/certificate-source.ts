import type { CertificateAndKey } from "../common/certificates.ts";
import type { ClusterServices } from "../kube/client.ts";

/** Keeps the server supplied with a certificate. */
export interface CertificateSource {
  /** The CAs that the API server should trust, as PEM. Undefined where publishing them is someone else's job. */
  readonly bundle: string | undefined;
  /** Reads the source now. After the first success, the server has a certificate. */
  refresh(signal: AbortSignal): Promise<void>;
  run(signal: AbortSignal): Promise<void>;
}

export interface SourceOptions extends ClusterServices {
  /** The name that the API server expects in the certificate. */
  host: string;
  present(certificate: CertificateAndKey): void;
}
