import { BOOLEAN } from "../../kube/field-type.ts";
import { defaultSelector, MAIN } from "./pod-template.ts";
import { fieldsOf, pick, type Shorthand } from "./shorthand.ts";

const PORT_FIELDS = ["port", "targetPort", "protocol"];

export const services: Shorthand = {
  apiVersion: "v1",
  kind: "Service",
  suffix: "-svc",
  fields: () => ({
    ...fieldsOf("core.v1.ServicePort", ...PORT_FIELDS),
    ...fieldsOf("core.v1.ServiceSpec", "type", "selector"),
    headless: BOOLEAN,
  }),
  expand: (fields, context) => ({
    spec: {
      type: fields.type,
      clusterIP: fields.headless ? "None" : undefined,
      selector: defaultSelector(fields.selector, context),
      ports: fields.port === undefined ? undefined : [{ name: MAIN, ...pick(fields, ...PORT_FIELDS) }],
    },
  }),
};
