// Decides which values of a changed field may be shown.
import type { Json } from "../../common/json.ts";
import { MASK, type Mask } from "../../metadata/mask.ts";
import type { FieldChange } from "./fields.ts";

const PUBLIC_IN_SECRET = /^(apiVersion|kind|type|immutable|metadata\.(labels|finalizers|ownerReferences))\b/;

/** Whether a field may be shown with this value. */
export type Clearance = (path: string, value: Json | undefined) => boolean;

export function clearanceOfSecret(path: string): boolean {
  return PUBLIC_IN_SECRET.test(path);
}

/** `wasCleared` judges the old value, which an earlier Katalog may have taken from a Secret. */
export function maskedChange(
  change: FieldChange,
  mask: Mask,
  isCleared: Clearance,
  wasCleared: Clearance = () => true,
): FieldChange {
  const path = mask.text(change.path);
  const hide = (value: Json | undefined) => value === undefined ? undefined : MASK;
  if (mask.covers(change.new) || !isCleared(change.path, change.new)) {
    return { path, old: hide(change.old), new: hide(change.new), masked: true };
  }
  const showsOld = change.old === undefined || (!mask.covers(change.old) && wasCleared(change.path, change.old));
  return showsOld ? { ...change, path } : { ...change, path, old: MASK, masked: true };
}
