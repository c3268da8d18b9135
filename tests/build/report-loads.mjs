// Preloaded into the bundle, to tell on standard error of each library that it runs and each use of locale data.
import process from "node:process";

const reported = new Set();
globalThis.reportLoad = (name) => {
  if (!reported.has(name)) process.stderr.write(`loaded: ${name}\n`);
  reported.add(name);
};

function report(owner, method) {
  const original = owner[method];
  owner[method] = function (...args) {
    globalThis.reportLoad("locale data");
    return original.apply(this, args);
  };
}

report(Number.prototype, "toLocaleString");
report(Date.prototype, "toLocaleString");
report(String.prototype, "localeCompare");
