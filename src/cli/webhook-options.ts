// How the API server reaches and trusts the webhooks. `dev` has its own cluster, and needs none of this.
import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../common/errors.ts";
import {
  parseWebhookService,
  parseWebhookUrl,
  type ServiceAddress,
  type WebhookSettings,
} from "../webhooks/settings.ts";
import type { RuntimeFlags } from "./options.ts";

export interface WebhookFlags {
  webhookUrl?: URL;
  webhookService?: ServiceAddress;
  tlsCert?: string;
  tlsKey?: string;
}

export function webhookOptions(): Option[] {
  return [
    new Option("--webhook-url <url>", "the https:// URL at which the API server reaches the webhooks")
      .argParser(asArgument(parseWebhookUrl)).conflicts("webhookService"),
    new Option("--webhook-service <name>", "or the Service that it reaches them through: [NAMESPACE/]NAME[:PORT]")
      .argParser(asArgument(parseWebhookService)),
    new Option("--tls-cert <path>", "the webhooks' PEM certificate; self-managed unless given"),
    new Option("--tls-key <path>", "its PEM key"),
  ];
}

export function webhookSettingsOf(command: Command, flags: RuntimeFlags & WebhookFlags): WebhookSettings {
  const { webhookListen: listen, webhookUrl: url, webhookService: service, tlsCert: cert, tlsKey: key } = flags;
  if (!cert !== !key) command.error("error: Give both --tls-cert and --tls-key, or neither");
  return { listen, url, service, tls: cert && key ? { cert, key } : undefined, admission: flags.admission };
}

function asArgument<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}
