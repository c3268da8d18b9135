export const GO_HOOKS = {
  message: "Hooks written in Go cannot run here",
  hint: 'Write them in TypeScript or JavaScript, and name the file with "hooks: {module: ./hooks.ts}"',
};

export const GO_CONSTRUCTOR = {
  message: "A reconciler written in Go cannot run here",
  hint: 'Write it in TypeScript or JavaScript, and set "default: false" and "hooks: {module: ./hooks.ts}"',
};

export const EXTERNAL = {
  message: 'Calls declared with "external" are not supported',
  hint: 'Make the call in a hook ("hooks: {module: ./hooks.ts}"), and read the values that it returns as .hook.<key>',
};

export const MOTIFS = {
  message: "Motifs are not supported",
  hint: "Share children with YAML anchors, or import whole entries with a Komposer",
};
