// Reading what packing.py put in the page.

function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const unpack = (text) => inflated(text).json();
const unpackFloats = async (text) => new Float32Array(await inflated(text).arrayBuffer());
