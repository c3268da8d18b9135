// Preloaded into the bundle, to tell on standard error of each library that it unpacks and each use of locale data.
import process from "node:process";

function report(owner, method, nameOf = () => "locale data") {
  const original = owner[method];
  owner[method] = function (...args) {
    process.stderr.write(`loaded: ${nameOf(...args)}\n`);
    return original.apply(this, args);
  };
}

report(process.getBuiltinModule("node:vm"), "compileFunction", (_code, _names, { filename }) => filename);
report(Number.prototype, "toLocaleString");
report(Date.prototype, "toLocaleString");
report(String.prototype, "localeCompare");
