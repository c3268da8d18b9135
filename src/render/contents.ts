// Renders a child's contents with what `rotateAfter`, `tls` and `restartOn` add, unless it is made already for good.
import { withPath } from "../common/json.ts";
import type { ChildOptions } from "../compile/child-declaration.ts";
import { Pending } from "../expression/errors.ts";
import type { Scope } from "../expression/evaluate.ts";
import type { KubeObject } from "../kube/objects.ts";
import { authorityName } from "../metadata/certificate.ts";
import { RESTART_PATH } from "../metadata/rotation.ts";
import { type Candidate, scopeOf, type Target } from "./candidates.ts";
import { requestOf, withRequest } from "./certificates.ts";
import type { Child } from "./child.ts";
import { restartOf, type TargetsOf } from "./restarts.ts";
import { checkRotatedKeys, type Circumstances, renewalOf, rotationOf, withNextCount } from "./rotation.ts";

export interface Declared {
  readonly candidates: Candidate[];
  readonly target: Target;
  readonly options: ChildOptions;
}

export type Contents = Pick<Child, "rotation" | "certificate" | "restart"> & { readonly manifest?: KubeObject };

export interface Setting extends Circumstances {
  readonly targetsOf: TargetsOf;
}

/** `render` gives the manifest that the templates declare. */
export function contentsOf(
  { candidates, target, options }: Declared,
  scope: Scope,
  setting: Setting,
  render: (scope: Scope) => KubeObject,
): Contents {
  const { live } = target;
  const aging = candidates.find(({ declaration }) => declaration.ages);
  if (aging?.declaration.tls) return withCertificate(aging, render(scope), scopeOf(aging, scope), setting);
  if (aging) {
    const rotation = rotationOf(aging.declaration, live, scopeOf(aging, scope), setting);
    if (live && rotation?.is !== "due") return { rotation };
    const manifest = render(withNextCount(scope, live));
    if (rotation) checkRotatedKeys(manifest, aging.declaration.body);
    return { manifest, rotation };
  }
  if (options.once && live) return {};

  const manifest = render(scope);
  const watched = candidates.flatMap(({ declaration }) => declaration.watched ?? []);
  if (watched.length === 0) return { manifest };
  const restart = restartOf(watched, target, manifest, setting.targetsOf);
  return { manifest: withPath(manifest, RESTART_PATH, restart.mark), restart };
}

function withCertificate(candidate: Candidate, manifest: KubeObject, scope: Scope, setting: Setting): Contents {
  const { declaration, declaration: { tls, authority: signer } } = candidate;
  const { name: { name, namespace }, live } = candidate.target!;
  const wanted = authorityName(name);
  const authority = setting.targetsOf(signer!)?.find(({ name }) =>
    name.name === wanted && name.namespace === namespace
  );
  if (!authority) throw new Pending("its authority");
  const certificate = requestOf(tls!, authority, scope);
  const rotation = renewalOf(declaration, live, certificate.lifeMs, scope, setting);
  return { manifest: withRequest(manifest, certificate, live), certificate, rotation: authority.live && rotation };
}
