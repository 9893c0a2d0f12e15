// Draws both hemispheres with a depth buffer on a 2D canvas, which works where WebGL does not.
(() => {
  const element = (name) => document.getElementById(name);
  const data = JSON.parse(element("viewer-data").textContent);
  const canvas = element("viewer");
  const chooser = element("viewer-level");
  const facetChooser = element("viewer-facet");
  const scales = document.querySelectorAll("#maps .scale");
  const { width, height } = canvas;
  const context = canvas.getContext("2d");
  const image = context.createImageData(width, height);
  const depth = new Float32Array(width * height);
  const light = new Float32Array(width * height);
  const parcelAt = new Int32Array(width * height);
  const BACKGROUND = -2;
  const hint = element("viewer-label").textContent;
  let turn = 0;
  let tilt = 0;
  let pending = false;

  const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  for (const brain of data.brains) {
    brain.isSubcortical = unpack(brain.isSubcortical ?? "", Uint8Array);
    for (const side of brain.sides) {
      side.points = unpack(side.points, Int16Array);
      side.faces = unpack(side.faces, Uint16Array);
      side.parcels = unpack(side.parcels, Int32Array);
      side.light = unpack(side.light, Uint8Array);
    }
  }

  // A facet is one of several maps, for one class.
  let facet = data.facets[0];
  const nameOf = unpack(data.nameOf ?? "", Int32Array);
  for (const level of data.facets.flatMap((each) => each.levels)) {
    level.means = unpack(level.means, Float32Array);
    level.percents = unpack(level.percents, Uint8Array);
    level.selected = unpack(level.selected, Uint8Array);
    level.regions ??= level.selected; // Among points, only the selected have an outline.
  }

  function colourOf(level, parcel) {
    const { isSubcortical } = data.brains[facet.brain];
    const limit = level.limits[isSubcortical[parcel] ? level.limits.length - 1 : 0];
    const share = Math.max(0, Math.min(1, (level.means[parcel] / limit + 1) / 2));
    return data.palette[Math.round(share * (data.palette.length - 1))] ?? data.noData;
  }

  function labelOf(level, parcel) {
    if (!(parcel >= 0)) return hint;
    if (level.labels) return level.labels[parcel];
    const [name, mean] = [data.names[nameOf[parcel]] ?? "Outside the atlas", level.means[parcel]];
    if (Number.isNaN(mean)) return `${name}: no data here`;
    return `${name}: ${mean.toPrecision(3)} at this point, sign probability ${(level.percents[parcel] / 100).toFixed(2)}`;
  }

  // Across, down and towards the viewer. Each hemisphere starts in its lateral view.
  function project({ points, viewer, middle }) {
    const scale = data.pixelsPerMm / data.stepsPerMm;
    const [cosTurn, sinTurn] = [Math.cos(turn), Math.sin(turn)];
    const [cosTilt, sinTilt] = [Math.cos(tilt), Math.sin(tilt)];
    const screen = new Float32Array(points.length);
    for (let i = 0; i < points.length; i += 3) {
      const right = viewer * points[i + 1];
      const near = viewer * points[i];
      const turned = near * cosTurn - right * sinTurn;
      screen[i] = (width * (2 + viewer)) / 4 + scale * (right * cosTurn + near * sinTurn);
      screen[i + 1] = middle - scale * (points[i + 2] * cosTilt - turned * sinTilt);
      screen[i + 2] = scale * (turned * cosTilt + points[i + 2] * sinTilt);
    }
    return screen;
  }

  function fillTriangle(side, screen, a, b, c) {
    const x = screen[3 * a], y = screen[3 * a + 1], z = screen[3 * a + 2];
    const bx = screen[3 * b] - x, by = screen[3 * b + 1] - y, bz = screen[3 * b + 2] - z;
    const cx = screen[3 * c] - x, cy = screen[3 * c + 1] - y, cz = screen[3 * c + 2] - z;
    const area = bx * cy - cx * by;
    if (area >= 0) return; // It faces away.
    const facing = -area / Math.hypot(by * cz - cy * bz, bz * cx - cz * bx, area);
    const shade = (0.7 + 0.3 * Math.sqrt(facing)) / 255;
    const left = Math.max(Math.ceil(x + Math.min(0, bx, cx)), 0);
    const right = Math.min(x + Math.max(0, bx, cx), width - 1);
    const bottom = Math.min(y + Math.max(0, by, cy), height - 1);
    for (let row = Math.max(Math.ceil(y + Math.min(0, by, cy)), 0); row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const v = ((column - x) * cy - cx * (row - y)) / area;
        const w = (bx * (row - y) - (column - x) * by) / area;
        const u = 1 - v - w;
        const pixel = row * width + column;
        if (Math.min(u, v, w) < -1e-6 || z + v * bz + w * cz < depth[pixel]) continue;
        depth[pixel] = z + v * bz + w * cz;
        light[pixel] = shade * (u * side.light[a] + v * side.light[b] + w * side.light[c]);
        parcelAt[pixel] = side.parcels[u > v && u > w ? a : v > w ? b : c];
      }
    }
  }

  function colourPixels(level) {
    const region = (parcel) => (parcel < 0 ? parcel - 1 : level.regions[parcel]);
    for (let pixel = 0; pixel < parcelAt.length; pixel++) {
      const parcel = parcelAt[pixel];
      let shade = light[pixel];
      for (const neighbour of [parcelAt[pixel - 1], parcelAt[pixel - width]]) {
        if (neighbour !== undefined && neighbour !== parcel && region(neighbour) !== region(parcel)) {
          shade = Math.min(shade, level.selected[parcel] || level.selected[neighbour] ? 0 : 0.65);
        }
      }
      const colour = colourOf(level, parcel);
      for (let channel = 0; channel < 3; channel++) {
        image.data[4 * pixel + channel] = colour[channel] * shade;
      }
      image.data[4 * pixel + 3] = parcel === BACKGROUND ? 0 : 255;
    }
    context.putImageData(image, 0, 0);
  }

  function draw() {
    pending = false;
    depth.fill(-Infinity);
    parcelAt.fill(BACKGROUND);
    data.brains[facet.brain].sides.forEach((side) => {
      const screen = project(side);
      for (let i = 0; i < side.faces.length; i += 3) {
        fillTriangle(side, screen, side.faces[i], side.faces[i + 1], side.faces[i + 2]);
      }
    });
    const level = facet.levels[chooser.selectedIndex];
    colourPixels(level);
    scales.forEach((scale, index) => {
      const part = level.limits.length > 1 ? ["Cortex ", "Subcortex "][index] : "";
      scale.hidden = index >= level.limits.length;
      scale.children[0].textContent = `${part}\u2212${level.limits[index]}`;
      scale.children[2].textContent = level.limits[index];
    });
  }

  function showFacet(levelIndex) {
    facet = data.facets[facetChooser.selectedIndex];
    chooser.replaceChildren(...facet.levels.map((level) => new Option(level.name)));
    chooser.selectedIndex = levelIndex;
    draw();
  }

  function rotate(across, down) {
    turn += across;
    tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, tilt + down));
    if (!pending) requestAnimationFrame(draw);
    pending = true;
  }

  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) return rotate(event.movementX / 120, event.movementY / 120);
    const zoom = width / canvas.clientWidth;
    const pixel = Math.floor(event.offsetY * zoom) * width + Math.floor(event.offsetX * zoom);
    element("viewer-label").textContent = labelOf(facet.levels[chooser.selectedIndex], parcelAt[pixel]);
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    rotate((step[0] * Math.PI) / 12, (step[1] * Math.PI) / 12);
  });
  element("viewer-reset").addEventListener("click", () => rotate(-turn, -tilt));
  chooser.addEventListener("change", draw);
  facetChooser.addEventListener("change", () => showFacet(chooser.selectedIndex));
  facetChooser.append(...data.facets.map((each) => new Option(each.name)));
  for (const scale of scales) {
    scale.children[1].style.background = `linear-gradient(to right, ${data.palette.map((rgb) => `rgb(${rgb})`).join()})`;
  }
  showFacet(facet.levels.length - 1);
})();
