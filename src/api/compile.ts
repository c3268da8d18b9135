import { compileConversions, type Conversion } from "../conversion/conversion.ts";
import { checkHooks } from "../hooks/modules.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Katalog } from "../katalog/katalog.ts";
import { compilePlans, type Plan } from "../plan/plan.ts";

export interface CompiledKatalog {
  katalog: Katalog;
  plans: Plan[];
  conversions: Conversion[];
}

/** Compiles the templates and checks the hook modules. Check `diagnostics` before using the result. */
export async function compile(katalog: Katalog, diagnostics: Diagnostics): Promise<CompiledKatalog> {
  const plans = compilePlans(katalog, diagnostics);
  const conversions = compileConversions(katalog, diagnostics);
  await checkHooks(katalog, diagnostics);
  return { katalog, plans, conversions };
}
