export const GO_HOOKS = {
  message: "Hooks written in Go cannot run here",
  hint: 'Write them in TypeScript or JavaScript, and name the file with "hooks: {module: ./hooks.ts}"',
};

export const GO_CONSTRUCTOR = {
  message: "A reconciler written in Go cannot run here",
  hint: 'Write it in TypeScript or JavaScript, and set "default: false" and "hooks: {module: ./hooks.ts}"',
};

export const EXTERNAL = {
  message: 'Calls declared with "external" belong in a block',
  hint: 'Move the list into "operatorBox.onReconcile"',
};

export const MOTIFS = {
  message: "Motifs are not supported",
  hint: "Share children with YAML anchors, or import whole entries with a Komposer",
};
