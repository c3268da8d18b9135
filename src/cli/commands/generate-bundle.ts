import { type Command, InvalidArgumentError, Option } from "commander";
import { addOptions, examples, fileOption, offlineOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { printManifests, type RbacFlags, rbacOptions, rbacSettingsOf } from "./generate-rbac.ts";

/** Not offered: the bundle always installs the CRDs, elects a leader and manages its own certificate. */
const FIXED = ["install-crds", "leader-elect", "tls-cert"];
const EXAMPLE = "ork generate bundle --image registry.example.com/ork:v1 | kubectl apply --server-side -f -";

export function addGenerateBundle(generate: Command, terminal: Terminal): void {
  const imageOption = new Option("--image <image>", "the image that holds ork").argParser(parseImage);
  const shared = rbacOptions("the bundle has one of its own").filter((option) => !FIXED.includes(option.name()));
  addOptions(generate.command("bundle"), [imageOption.makeOptionMandatory(), fileOption(), offlineOption(), ...shared])
    .description("Print a whole installation, for kubectl apply")
    .addHelpText("after", examples(EXAMPLE))
    .action(async ({ image, ...flags }: RbacFlags & { image: string }, command: Command) => {
      const settings = rbacSettingsOf(command, flags);
      const { bundleManifests } = await import("../../tools/generate/bundle/manifests.ts");
      await printManifests(flags, terminal, (compiled, faults) => bundleManifests(compiled, settings, image, faults));
    });
}

function parseImage(text: string): string {
  if (/^\w[\w.:/@-]*$/.test(text)) return text;
  throw new InvalidArgumentError("Use a reference such as registry.example.com/ork:v1");
}
