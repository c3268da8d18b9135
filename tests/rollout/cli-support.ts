import { startOrk } from "../cli/ork.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { katalogOf } from "../support/operator.ts";

export const EXTRA = `- { name: "{{ .metadata.name }}-extra", data: { extra: "yes" } }`;

/** `ork` for a fleet's instance, in an empty folder and through a proxy of its own. */
export async function useOrk(cluster, fleet) {
  const proxy = await startFaultProxy(cluster);
  afterTest(() => proxy.stop());
  const folder = useFolder();
  function start(...args) {
    const run = startOrk([...args, `--instance=${fleet.op.instance}`], {
      cwd: folder.root,
      env: { KUBECONFIG: proxy.kubeconfig },
    });
    afterTest(() => run.stop());
    return run;
  }
  const crd = `apps.${fleet.op.group}`;
  return {
    crd,
    proxy,
    start,
    ork: (...args) => start(...args).ended,
    rollout: (verb, ...flags) => start("rollout", verb, crd, ...flags).ended,
    /** Gives the flag for a file with this entry. */
    file(name, text) {
      folder.save(name, katalogOf(fleet.entry(text)));
      return `--file=${name}`;
    },
  };
}
