// clickhouse.js JOB: does with ClickHouse what peer.py does with the other peers.
const fs = require("node:fs");
const { query } = require("chdb");

const job = JSON.parse(process.argv[2]);
const quote = (text) => `'${text.replace(/[\\']/g, "\\$&")}'`;

const settings = [`output_format_${job.Format}_compression_method = 'snappy'`];
if (job.InferAll) {
  settings.push(
    "input_format_max_rows_to_read_for_schema_inference = 1000000000000",
    "input_format_max_bytes_to_read_for_schema_inference = 1000000000000",
  );
}
const folder = job.PartitionBy ? `/${job.PartitionBy}={_partition_id}` : "";
const target = quote(`${process.cwd()}/out${folder}/data.${job.Format}`);
const layout = job.PartitionBy ? `PARTITION BY assumeNotNull(${job.PartitionBy})` : "";
const order = job.SortBy ? `ORDER BY ${job.SortBy}` : "";
const input = fs.statSync(job.Input).isDirectory() ? `${job.Input}/*.json.gz` : job.Input;
const statement = `INSERT INTO FUNCTION file(${target}, ${job.Format === "orc" ? "ORC" : "Parquet"}) ${layout}
  SELECT * FROM file(${quote(input)}, JSONEachRow) ${order} SETTINGS ${settings.join(", ")}`;

const version = query("SELECT version()", "TSV").trim(); // also starts the engine
fs.mkdirSync("out");
const idle = process.memoryUsage.rss();
const start = performance.now();
const startCPU = process.cpuUsage();
query(statement, "TSV");
const wall = (performance.now() - start) / 1e3;
const { user, system } = process.cpuUsage(startCPU);
console.log(JSON.stringify({ Version: version, Wall: wall, CPU: (user + system) / 1e6, IdleBytes: idle }));
