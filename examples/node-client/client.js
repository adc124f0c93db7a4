// Records runs and reads a verdict, knowing nothing of Incumbent but its .proto file.
//
//   npm install
//   INCUMBENT_TOKEN=... node client.js 127.0.0.1:7420 ../../proto/incumbent_proto/v1/incumbent.proto
import { randomUUID } from "node:crypto";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const [address, protoFile] = process.argv.slice(2);
const { IncumbentService } = grpc.loadPackageDefinition(loader.loadSync(protoFile)).incumbent.v1;
const client = new IncumbentService(address, grpc.credentials.createInsecure()); // createSsl() for grpcs://
const token = new grpc.Metadata();
token.set("authorization", `Bearer ${process.env.INCUMBENT_TOKEN}`);
const experiment = "from-node";

// Random search for the shortest vector. An event is seconds, evaluations, objective and bound.
function solve(solver, size, evaluations) {
  const began = performance.now();
  const events = [];
  for (let count = 1, best = Infinity; count <= evaluations; count++) {
    const length = Math.hypot(...Array.from({ length: size }, Math.random));
    if (length < best) events.push([(performance.now() - began) / 1000, count, (best = length), NaN]);
  }
  const packed = Buffer.alloc(32 * events.length);
  events.flat().forEach((number, index) => packed.writeDoubleLE(number, 8 * index));
  return {
    run: randomUUID(),
    start: { experiment, solver: { name: solver }, instance: { name: `size-${size}` } },
    events: packed,
    end: { events: events.length, evaluations },
  };
}

await new Promise((done, fail) =>
  client.Declare({ experiment, sense: "SENSE_MIN" }, token, (error) => (error ? fail(error) : done())),
);

const reports = [];
for (let size = 5; size < 25; size++) reports.push(solve("patient", size, 5000), solve("hasty", size, 2));
const recording = client.Record(token);
recording.end({ reports });
for await (const { refusals } of recording) if (refusals) throw new Error(refusals[0].text);

const parts = [];
for await (const part of client.Compare({ experiment, format: "FORMAT_JSON" }, token)) parts.push(part.data);
console.log(JSON.parse(Buffer.concat(parts)).headline);
