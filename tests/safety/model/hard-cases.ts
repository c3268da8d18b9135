// Histories that chance seldom finds. Each is the groups of roles, and then the steps.
const STORE = [[["password", "store"], "a"]];
const FAR = ["farConfig", "farClaim", "farDatabase"];
const BACKUP = [[["backup", "claim"], ""]];
const WEB = [[["web", "config"], "a"]];
const IN_PLACE = { isInPlace: true, withFar: false, withManagedFields: false, isAppFirst: true, gap: 0 };

export const HARD_CASES = {
  "a new CR that finds an orphaned StatefulSet doesn't replace its password": [
    STORE,
    ["delete password", "home", 0],
    ["delete CR", "home", "orphan", true, 1],
    ["flip", "home", "b", 0],
  ],
  "a password isn't replaced while a dropped StatefulSet's claim exists": [
    STORE,
    ["drop or add", 1, 1],
    ["delete password", "home", 1],
  ],
  "a password isn't replaced by dropping it and declaring it again": [
    STORE,
    ["delete password", "home", 1],
    ["drop or add", 0, 0],
    ["undo", 1],
  ],
  "a password isn't replaced after the CR has lost its state": [
    STORE,
    ["stop", 1],
    ["kubectl replace", "home", 0],
    ["delete password", "home", 1],
  ],
  "a CR that waits for its password is left at rest": [
    [[["hook"], "a"], [["password"], "a"]],
    ["flip", "home", "a", 0],
    ["rename", 1, 0],
    ["rename", 1, 0],
    ["delete password", "home", 0],
    ["hook returns", undefined, { isWanted: false }, 0],
    ["flip", "home", "a", 20],
  ],
  "a forged state doesn't stand in for a record that was collected": [
    BACKUP,
    ["stop", 0],
    ["delete CR", "home", "foreground", false, 1],
    ["forge", "home", 0],
  ],
  "an orphaning holds after the Katalog has dropped its cleanup": [
    BACKUP,
    ["delete CR", "home", "orphan", false, 0],
    ["forge", "home", 1],
    ["drop or add", 0, 0],
  ],
  "an orphaning holds when no child is left to show it": [
    [[FAR, "a"], [["password"], ""]],
    ["stop", 0],
    ["delete password", "home", 0],
    ["delete CR", "home", "orphan", false, 20],
  ],
  "an orphaning holds for a restored CR that no pass has seen": [
    [[FAR, ""]],
    ["stop", 0],
    ["restore", { ...IN_PLACE, withFar: true }, 0],
    ["delete CR", "home", "orphan", false, 0],
  ],
  "a pass for the CR from before a restore doesn't tie the restored children to it": [
    [[["shard", "database"], "a"]],
    ["lag", "App", 0, 3, 1],
    ["flip", "home", "a", 0],
    ["fault", "stall", 5, 20],
    ["restore", IN_PLACE, 20],
    ["drop or add shard", "home", "y", 0],
  ],
  "a pass for the CR from before a restore doesn't delete the restored children": [
    [[["migration", "config"], ""]],
    ["lag", "App", 0, 30, 1],
    ["set version", "home", "v3", 20],
    ["delete password", "home", 20],
    ["set version", "home", "v1", 20],
    ["restore", { ...IN_PLACE, withFar: true, withManagedFields: true, gap: 20 }, 20],
  ],
  "a new CR doesn't take the cached Job of the one before it for its own": [
    [[["migration", "config"], ""]],
    ["lag", "child", 0, 3, 0],
    ["delete CR", "home", "background", true, 0],
    ["flip", "home", "b", 0],
  ],
  "a replaced workload waits after the CR has lost its state": [
    WEB,
    ["set version", "home", "v3", 1],
    ["stop", 0],
    ["kubectl replace", "home", 0],
  ],
  "a workload waits for the one that it had replaced, when that is undone": [
    WEB,
    ["set version", "home", "v2", 0],
    ["stop", 0],
    ["drop or add", 1, 1],
    ["set version", "home", "v1", 0],
    ["ready", "Deployment", 0],
  ],
  "a new hook that returns nothing doesn't keep a replaced workload": [
    [[["web", "config"], ""], [["hook"], ""]],
    ["drop or add", 2, 0],
    ["set version", "home", "v2", 0],
    ["hook returns", undefined, undefined, 0],
    ["undo", 1],
  ],
};
