// prom-client's own set samples the event loop every 10 ms, which keeps an idle process busy. These cost nothing at rest.
import process from "node:process";
import { Counter, Gauge, type Registry } from "prom-client";

export function addProcessMetrics(registry: Registry): void {
  const startedAt = Math.round(Date.now() / 1000 - process.uptime());
  const gauges: [string, string, () => number][] = [
    ["process_start_time_seconds", "When the process started, in Unix time", () => startedAt],
    ["process_resident_memory_bytes", "Resident memory", () => process.memoryUsage().rss],
    ["nodejs_heap_size_used_bytes", "JavaScript heap in use", () => process.memoryUsage().heapUsed],
  ];
  for (const [name, help, read] of gauges) {
    new Gauge({
      name,
      help,
      registers: [registry],
      collect() {
        this.set(read());
      },
    });
  }
  new Counter({
    name: "process_cpu_seconds_total",
    help: "User and system CPU time",
    registers: [registry],
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
}
