// The labelling page. The server owns the labels; this owns only what is on the screen.
// Names reach the page through `textContent` and `title` alone, so they are never markup.

const PAGE_SIZE = 24;
const CLASS_KEYS = [..."1234567890"];
const GUESS_KEYS = ["Enter", "W", "E"];
const REACTION_MS = 250; // A guess that has been shown for longer never changes under the user.
const BLANK = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";
const REASONS = {
  typical: "Typical of many photos",
  doubtful: "The model is unsure of this one",
  unfamiliar: "Unlike what you have labelled",
};

let state = { classes: [], photos: [], recent: [] }; // The server's latest answer.
let view = "single"; // Or grid, labelled or skipped.
let filter = ""; // A class, or "" for all.
let limit = PAGE_SIZE;
let shown = [];
let shownAt = 0;
let selected = new Set();
let anchor = null; // Where a selection by Shift starts.
let picked = -1; // Among the classes that match the typed name.
let isSaving = false;
let latestRequest = 0;

const $ = (query, within = document) => within.querySelector(query);
const clone = (name) => $(`template#${name}`).content.firstElementChild.cloneNode(true);
const percent = (value) => `${Math.round(value)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const source = (id, size) => `photos/${id}/${size}`;
const isReview = () => view === "labelled" || view === "skipped";
const targets = () => (view === "single" ? shown : shown.filter((photo) => selected.has(photo.id)));

// The server

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  const request = body && { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("fsl label isn't running. Start it again, and go on here.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Fetch the refitted model's view. Photos that the user is looking at stay, unless `replace`. */
async function refresh(replace = false) {
  const request = ++latestRequest;
  const query = { show: isReview() ? view : "unlabelled", count: limit, label: filter };
  try {
    const answer = await call(`state?${new URLSearchParams(query)}`);
    if (request !== latestRequest) return;
    state = answer;
  } catch (error) {
    return $("#message.problem") || say(error.message, true); // "Not saved" matters more.
  }
  if (filter && !state.classes.some((each) => each.name === filter)) return open(view);
  if (replace || !shown.length || isReview()) {
    show(state.photos);
  } else if (view === "single") {
    const fresh = state.photos.find((photo) => photo.id === shown[0].id);
    const isUnread = !shown[0].guesses.length || performance.now() - shownAt < REACTION_MS;
    if (fresh && isUnread) shown = [fresh];
  }
  if (view === "single") for (const { id } of state.photos.slice(0, 3)) new Image().src = source(id, "large");
  render();
}

/** Send a change. The page moves on only once it is on the disk. */
async function save(path, body, done) {
  if (isSaving) return;
  isSaving = true;
  try {
    const answer = await call(path, body);
    done(answer);
    render();
    refresh();
  } catch (error) {
    say(`Not saved: ${error.message}`, true);
  } finally {
    isSaving = false;
  }
}

// What the user does

function show(photos) {
  shown = view === "single" ? photos.slice(0, 1) : [...photos];
  const place = (photo) => state.classes.findIndex((each) => each.name === photo.guesses[0]?.label);
  if (view === "grid") shown.sort((a, b) => place(a) - place(b));
  selected = new Set(shown.map((photo) => photo.id).filter((id) => selected.has(id)));
  shownAt = performance.now();
  $("#stage").classList.remove("zoomed");
}

function open(name, label = "", photos = []) {
  [view, filter, limit] = [name, label, name === "single" || name === "grid" ? PAGE_SIZE : 2 * PAGE_SIZE];
  history.replaceState(null, "", `#${view}`);
  state.photos = [];
  state.isStale = true;
  selected.clear();
  show(photos);
  render();
  refresh();
}

/** Give each photo the label that `choose` names. A label of null skips it. */
function label(photos, choose) {
  if (!photos.length) return view === "single" || say("Click some photos first, to select them.");
  const labels = Object.fromEntries(photos.map((photo) => [photo.id, choose(photo)]));
  save("labels", { labels }, () => {
    const names = new Set(Object.values(labels));
    const [what, [name]] = [photos.length > 1 ? counted(photos.length, "photo") : photos[0].name, names];
    say(name === null ? `Skipped ${what}` : names.size > 1 ? `Saved ${what}` : `Saved as ${name}: ${what}`);
    const isLeft = (photo) => !(photo.id in labels);
    state.photos = state.photos.filter(isLeft);
    state.isStale = true;
    selected.clear();
    if (view === "single") show(state.photos);
    else if (view === "grid") shown = shown.filter(isLeft);
    $("#name").value = "";
    $("#name").blur();
  });
}

const assign = (name) => label(targets(), () => name);
const guessed = (photos) => photos.filter((photo) => photo.guesses.length);
const unselected = () => shown.filter((photo) => !selected.has(photo.id));

function confirm(photos, rank = 0) {
  const guessable = photos.filter((photo) => photo.guesses[rank]);
  if (!isReview() && guessable.length) label(guessable, (photo) => photo.guesses[rank].label);
}

function confirmAll() {
  if (view === "grid" && performance.now() - shownAt < REACTION_MS) return; // It was meant for the last grid.
  if (!guessed(shown).length) $("#name").focus();
  else if (!selected.size) confirm(shown); // Some select the right ones, and some the wrong ones.
  else if (view === "grid") say("C confirms the selected photos, and O the others.");
}

function undo() {
  if (!state.can_undo && !state.isStale) return;
  save("undo", {}, ({ photos }) => {
    say(photos.length ? `Undone for ${photos.length > 1 ? counted(photos.length, "photo") : photos[0].name}` : "");
    const others = shown.filter((photo) => !photos.some((each) => each.id === photo.id));
    if (!isReview()) show([...photos.filter((photo) => view === "single" || !photo.label), ...others].slice(0, PAGE_SIZE));
  });
}

function rename() {
  const name = prompt(`A new name for “${filter}”. Another class's name merges the two.`, filter);
  if (!name) return;
  save("rename", { old: filter, new: name }, (answer) => {
    say(`Renamed ${filter} to ${answer.name}`);
    filter = answer.name;
  });
}

function select(photo, event) {
  const ends = [shown.findIndex((each) => each.id === anchor), shown.findIndex((each) => each.id === photo.id)];
  if (event.shiftKey && ends[0] >= 0) {
    for (const { id } of shown.slice(Math.min(...ends), Math.max(...ends) + 1)) selected.add(id);
  } else if (!selected.delete(photo.id)) {
    selected.add(photo.id);
  }
  anchor = photo.id;
  render();
}

function selectAll(photos) {
  selected = new Set(view === "single" ? [] : photos.map((photo) => photo.id));
  render();
}

const typed = () => $("#name").value.trim().replace(/\s+/g, " ");
const matchAt = (each) => each.name.toLowerCase().indexOf(typed().toLowerCase());
const matches = () => state.classes.filter((each) => matchAt(each) >= 0).sort((a, b) => matchAt(a) - matchAt(b));
const sameName = () => matches().find((each) => each.name === typed()) ?? matches().find((each) => each.name.length === typed().length);

function onNameKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1, Tab: typed() && !event.shiftKey ? 1 : 0 }[event.key];
  if (event.key === "Enter") {
    const name = (matches()[picked] ?? sameName())?.name ?? typed();
    if (name) assign(name);
  } else if (event.key === "Escape") {
    $("#name").value = "";
    $("#name").blur();
  } else if (step) {
    event.preventDefault();
    picked = Math.max(-1, Math.min(picked + step, matches().length - 1));
  }
  renderClasses();
  $(".picked")?.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  if (event.isComposing) return;
  if (event.target === $("#name")) return onNameKey(event);
  const key = event.key.toLowerCase();
  const isOwnKey = event.target.matches("select") || (event.target.matches("button") && ["enter", " "].includes(key));
  if (isOwnKey || event.altKey || ((event.ctrlKey || event.metaKey) && !["z", "a"].includes(key))) return;
  const chosen = state.classes[CLASS_KEYS.indexOf(/^Digit(\d)$/.exec(event.code)?.[1] ?? key)];
  const action = chosen ? () => assign(chosen.name) : {
    enter: confirmAll,
    " ": confirmAll,
    w: () => view === "single" && confirm(shown, 1),
    e: () => view === "single" && confirm(shown, 2),
    c: () => selected.size && confirm(targets()),
    o: () => selected.size && confirm(unselected()),
    n: () => $("#name").focus(),
    s: () => assign(null),
    z: undo,
    g: () => open(view === "grid" ? "single" : "grid"),
    a: () => selectAll(shown),
    escape: () => selectAll([]),
  }[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A held key would label photos unseen.
}

// Drawing

function say(text, isProblem = false) {
  $("#message").textContent = text;
  $("#message").classList.toggle("problem", isProblem);
}

function nameClass(element, name) {
  const place = state.classes.findIndex((each) => each.name === name);
  if (place >= 0) element.style.setProperty("--hue", 250 + 137.5 * place);
  $(".name", element).textContent = name;
}

function makeTile(photo) {
  const [tile, guess] = [clone("tile"), photo.guesses[0]];
  const isGuess = !photo.label && guess;
  nameClass(tile, photo.label ?? guess?.label ?? "?");
  $("small", tile).textContent = isGuess ? percent(100 * guess.probability) : "";
  $("img", tile).src = source(photo.id, "small");
  tile.title = `${photo.name}: ${$(".name", tile).textContent}`;
  return tile;
}

/** Put elements in `parent`, unless it has the same ones: a redraw would swallow a click. */
function fill(parent, items, make) {
  const content = JSON.stringify([items, state.classes.map((each) => each.name)]);
  if (parent.drawn !== content) parent.replaceChildren(...items.map(make));
  parent.drawn = content;
}

function renderSingle(photo) {
  if (photo && $("#photo").getAttribute("src") !== source(photo.id, "large")) {
    // A new element, since the old one would show the last photo until this one has loaded.
    const image = Object.assign(new Image(), { id: "photo", alt: photo.name, src: source(photo.id, "large") });
    $("#photo").replaceWith(image);
  }
  const examples = (name) => state.classes.find((each) => each.name === name)?.examples ?? [];
  const guesses = photo?.guesses.map((guess) => ({ ...guess, examples: examples(guess.label) })) ?? [];
  fill($("#guesses"), guesses.length ? guesses : [null], (guess, rank) => {
    if (!guess) {
      const textContent = "Press N and type this photo's class. Once there are two classes, the model guesses.";
      return Object.assign(document.createElement("p"), { textContent });
    }
    const button = clone("guess");
    nameClass(button, guess.label);
    button.classList.toggle("primary", rank === 0);
    button.title = guess.label;
    $("kbd", button).textContent = GUESS_KEYS[rank];
    $(".probability", button).textContent = percent(100 * guess.probability);
    $(".examples", button).append(...guess.examples.map((id) => Object.assign(new Image(), { alt: "", src: source(id, "small") })));
    button.onclick = () => assign(guess.label);
    return button;
  });
  fill($("#recent"), state.recent, (each) => Object.assign(makeTile(each), { onclick: () => open("single", "", [each]) }));
}

function renderTiles() {
  fill($("#tiles"), shown, (photo) => Object.assign(makeTile(photo), {
    onclick: (event) => select(photo, event),
    ondblclick: () => open("single", "", [photo]),
  }));
  shown.forEach((photo, place) => ($("#tiles").children[place].ariaPressed = selected.has(photo.id)));
  $("#all span").textContent = `Confirm all ${guessed(shown).length}`;
  $("#chosen span").textContent = `Confirm the selected ${guessed(targets()).length}`;
  $("#others span").textContent = `Confirm the other ${guessed(unselected()).length}`;
  const all = view === "grid" ? "Suggested photos" : "All classes";
  const names = ["", ...state.classes.map((each) => each.name)];
  const describe = (name) => (name ? (view === "grid" ? `Most likely ${name}` : name) : all);
  fill($("#filter"), names.map((name) => [describe(name), name]), (option) => new Option(...option));
  $("#filter").value = filter;
}

function renderClasses() {
  const listed = matches();
  fill($("#classes"), listed.map((each) => each.name), (name) => {
    const button = clone("class");
    nameClass(button, name);
    button.onclick = () => assign(name);
    return button;
  });
  listed.forEach((each, place) => {
    const [button, isKnown] = [$("#classes").children[place], each.recall !== null];
    const [low, high] = isKnown ? each.range : [0, 0];
    $("kbd", button).textContent = CLASS_KEYS[state.classes.indexOf(each)] ?? "";
    $("img", button).src = each.examples.length ? source(each.examples[0], "small") : BLANK;
    $(".count", button).textContent = each.images ? counted(each.images, "photo") : "";
    $(".recall", button).textContent = isKnown ? percent(each.recall) : "–";
    Object.assign($(".range", button).style, { left: `${low}%`, right: `${100 - high}%` });
    Object.assign($(".mark", button), { hidden: !isKnown }).style.left = `${each.recall}%`;
    button.title = isKnown ? `${each.name}: expect ${Math.round(low)} to ${percent(high)} of its photos to be recognised` : each.name;
    button.classList.toggle("seldom", each.is_seldom);
    button.classList.toggle("picked", picked >= 0 ? place === picked : each === sameName());
  });
  const existing = listed[picked] ?? sameName();
  const choose = listed.length ? " Or Tab to one below." : "";
  $("#hint").textContent = existing ? `Enter: ${existing.name}` : typed() && `Enter starts the class “${typed()}”.${choose}`;
  $("#hint").hidden = !$("#hint").textContent;
}

function renderProgress() {
  const { forecast, labelled, skipped, total } = state;
  document.title = `${state.folder} · fsl label`;
  $("#folder").textContent = state.folder;
  $("#labelled").textContent = labelled;
  $("#skipped").textContent = skipped;
  Object.assign($("#progress"), { max: total, value: labelled + skipped });
  $("#count").textContent = `${labelled.toLocaleString("en")} of ${counted(total, "photo")} labelled`;
  $("#command").textContent = state.command;
  $("#recall").textContent = forecast ? percent(forecast.mean_recall) : "";
  $("#range").textContent = forecast ? `mean recall, likely ${forecast.range.map(Math.round).join(" to ")}` : "";
  $("#basis").textContent = state.problem || (forecast
    ? "Usually too low: it goes by the photos that you labelled, and suggested ones are the hardest."
    : "No forecast yet. It needs two classes, and two photos of a class.");
  $("#undo").disabled = !state.can_undo;
}

function describeView([photo]) {
  if (view === "single") return photo ? [photo.label ? `Labelled ${photo.label}` : REASONS[photo.reason], photo.name].filter(Boolean).join(" · ") : "";
  if (selected.size) return `${selected.size} selected. Give them a class by its key or a click. Esc clears.`;
  if (view === "grid" && guessed(shown).length) return "Click the wrong ones and give them their class, then confirm the rest. Double-click to enlarge.";
  return "Click photos to select them, then give them a class. Double-click to enlarge.";
}

function describeEmpty() {
  if (state.isStale) return "";
  if (isReview()) return `No photo has been ${view}.`;
  return filter ? `No other photo looks like ${filter}.` : "Every photo is labelled or skipped.";
}

function render() {
  const [isSingle, hasPhotos] = [view === "single", shown.length > 0];
  const visible = {
    stage: isSingle && hasPhotos,
    guesses: isSingle && hasPhotos,
    recent: isSingle,
    tiles: !isSingle && hasPhotos,
    empty: !hasPhotos,
    filter: view === "grid" || view === "labelled",
    rename: view === "labelled" && filter,
    all: view === "grid" && !selected.size && guessed(shown).length,
    chosen: view === "grid" && guessed(targets()).length,
    others: view === "grid" && selected.size && guessed(unselected()).length,
    more: isReview() && shown.length === limit,
  };
  for (const [id, isVisible] of Object.entries(visible)) $(`#${id}`).hidden = !isVisible;
  for (const tab of $("#views").children) tab.ariaCurrent = tab.dataset.view === view;
  $("#tiles").classList.toggle("scrolls", isReview());
  $("#skip").disabled = !targets().length || view === "skipped";
  $("#about").textContent = describeView(shown);
  $("#empty").textContent = describeEmpty();
  if (isSingle) renderSingle(shown[0]);
  else renderTiles();
  renderClasses();
  if (state.total) renderProgress();
}

// Wiring

for (const tab of $("#views").children) tab.onclick = () => open(tab.dataset.view);
$("#undo").onclick = undo;
$("#skip").onclick = () => assign(null);
$("#all").onclick = confirmAll;
$("#chosen").onclick = () => confirm(targets());
$("#others").onclick = () => confirm(unselected());
$("#rename").onclick = rename;
$("#more").onclick = () => {
  limit += 2 * PAGE_SIZE;
  refresh();
};
$("#filter").onchange = ({ target }) => {
  target.blur();
  open(view, target.value);
};
$("#name").oninput = $("#name").onblur = () => {
  picked = -1;
  renderClasses();
};
$("#stage").onclick = () => $("#stage").classList.toggle("zoomed");
$("#stage").onmousemove = (event) => {
  const { left, top } = $("#stage").getBoundingClientRect();
  $("#photo").style.transformOrigin = `${event.clientX - left}px ${event.clientY - top}px`;
};
document.onkeydown = onKey;
// A clicked button gives up the focus, or Enter would press it again.
document.onclick = (event) => event.detail && event.target.closest("button")?.blur();
// The second half of a double click would label the next photo unseen.
for (const id of ["#actions", "#classes"]) {
  $(id).addEventListener("click", (event) => event.detail > 1 && performance.now() - shownAt < REACTION_MS && event.stopPropagation(), true);
}
open(["grid", "labelled", "skipped"].find((name) => location.hash === `#${name}`) ?? "single");
