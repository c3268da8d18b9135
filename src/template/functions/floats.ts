/** The magnitude as `digits` / 10^`scale`, exactly. */
function exactDecimal(value: number): { digits: bigint; scale: number } {
  let scale = 0;
  for (; !Number.isInteger(value); scale++) value *= 2;
  return { digits: BigInt(value) * 5n ** BigInt(scale), scale };
}

/** Drops `places` digits, with ties going to the even neighbour as in Go. `toFixed` would round them up. */
function roundOff(digits: bigint, places: number): string {
  if (places <= 0) return `${digits}${"0".repeat(-places)}`;
  const unit = 10n ** BigInt(places);
  const [kept, twiceDropped] = [digits / unit, digits % unit * 2n];
  return `${twiceDropped > unit || (twiceDropped === unit && kept % 2n === 1n) ? kept + 1n : kept}`;
}

/** `%f` of a non-negative number. */
export function fixedPoint(value: number, precision: number): string {
  const { digits, scale } = exactDecimal(value);
  const text = roundOff(digits, scale - precision).padStart(precision + 1, "0");
  return precision === 0 ? text : `${text.slice(0, -precision)}.${text.slice(-precision)}`;
}

/** `%e` of a non-negative number. */
export function scientific(value: number, precision: number): string {
  const { digits, scale } = exactDecimal(value);
  const { length } = `${digits}`;
  const text = roundOff(digits, length - precision - 1);
  const exponent = length - scale - 1 + (text.length - precision - 1);
  const fraction = precision === 0 ? "" : `.${text.slice(1, precision + 1)}`;
  return `${text[0]}${fraction}e${exponent < 0 ? "-" : "+"}${`${Math.abs(exponent)}`.padStart(2, "0")}`;
}

/** `%g` of a non-negative number, with a precision. */
export function significant(value: number, precision: number): string {
  const [mantissa = "", power] = scientific(value, precision - 1).split("e");
  const exponent = Number(power);
  if (exponent < -4 || exponent >= precision) return `${trimZeros(mantissa)}e${power}`;
  return trimZeros(fixedPoint(value, precision - 1 - exponent));
}

function trimZeros(text: string): string {
  if (!text.includes(".")) return text;
  let end = text.length;
  while (text[end - 1] === "0") end--;
  return text.slice(0, text[end - 1] === "." ? end - 1 : end);
}
