import { type Command, InvalidArgumentError, Option } from "commander";
import { addOptions, examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { printManifests, type RbacFlags, rbacOptions, rbacSettingsOf } from "./generate-rbac.ts";

/** The bundle holds the CRDs, has two replicas and mounts no certificate. */
const SETTLED = ["install-crds", "leader-elect", "tls-cert"];

export function addGenerateBundle(generate: Command, terminal: Terminal): void {
  const image = new Option("--image <image>", "the image that holds ork").makeOptionMandatory().argParser(parseImage);
  addOptions(generate.command("bundle"), [image, ...rbacOptions().filter((option) => !SETTLED.includes(option.name()))])
    .description("Print a whole installation, for kubectl apply")
    .addHelpText(
      "after",
      examples("ork generate bundle --image registry.example.com/ork:v1 | kubectl apply --server-side -f -"),
    )
    .action(async (flags: RbacFlags & { image: string }, command: Command) => {
      const settings = rbacSettingsOf(command, flags);
      const { bundleManifests } = await import("../../generate/bundle/manifests.ts");
      await printManifests(
        flags,
        terminal,
        (compiled, diagnostics) => bundleManifests(compiled, settings, flags.image, diagnostics),
      );
    });
}

function parseImage(text: string): string {
  if (/^\w[\w.:/@-]*$/.test(text)) return text;
  throw new InvalidArgumentError("Use a reference such as registry.example.com/ork:v1");
}
