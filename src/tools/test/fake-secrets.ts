// What a write makes of a Secret that ages, where no keys are made and no server merges a patch.
import { mergeOver } from "../../common/merge.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { AUTHORITY_ANNOTATION, CERTIFICATE_ANNOTATION } from "../../metadata/certificate.ts";
import type { Write } from "../../reconcile/change.ts";
import { issueMarks } from "../../render/certificates.ts";
import type { Desired } from "../../render/desired.ts";

/** The object after the write, but for its ownership. */
export function afterWrite(change: Write, now: number): KubeObject {
  const { live, certificate, rotation } = change.child;
  if (change.is === "rotate") return mergeOver(live!, change.patch) as KubeObject;
  if (!("desired" in change)) return live!;
  const { manifest } = change.desired;
  if (!certificate) return manifest;
  const [old, wanted] = [live?.metadata.annotations, manifest.metadata.annotations];
  const isKept = !rotation &&
    [CERTIFICATE_ANNOTATION, AUTHORITY_ANNOTATION].every((key) => old?.[key] === wanted?.[key]);
  const annotations = { ...isKept ? old : issueMarks(certificate, now, live), ...wanted };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** How a case sees a Secret that it has made or rotated. `earlier` is how it saw it before this step of the rotation. */
export function asRotated({ child, patch }: Write & { is: "rotate" }, earlier?: Desired): Desired | undefined {
  const desired = child.desired ?? earlier;
  return desired && { ...desired, manifest: mergeOver(desired.manifest, { data: patch.data }) as KubeObject };
}
