//! The graph that a selection stands for.
//!
//! It is an edit of the source: the graph that was loaded. Each value of the source is computed
//! where it was and under its name, in the chosen form of its class. Whatever else that form needs
//! is computed just before it. A class that has the value in another layout is a **stand-in** for it,
//! and is computed there too, under a name derived from the value's.

use smallvec::SmallVec;
use tuck_config::Place;
use tuck_ir::{Attr, Graph, Name, Node, Op, Operands, Origin, Provenance, Value, ValueMap};
use tuck_ops::Editor;
use typed_index_collections::TiVec;

use super::choices::Choices;
use super::selection::Selection;
use crate::egraph::AddedBy;
use crate::ids::ClassId;

/// A graph that was taken out of an e-graph.
pub(crate) struct Extracted {
    pub(crate) graph: Graph,
    /// The class of each of its values.
    pub(crate) classes: ValueMap<ClassId>,
}

/// The graph of the chosen forms, in the order of the source.
pub(crate) fn extract_graph(selection: &Selection<'_>) -> Extracted {
    let choices = selection.choices;
    let stand_ins = stand_ins(selection);
    let mut emitter = FormEmitter {
        selection,
        choices,
        editor: Editor::new(choices.oracle, choices.graph),
        classes: ValueMap::new(),
        latest: vec![None; choices.classes.len()].into(),
        absorbed: absorbed_values(selection, &stand_ins),
    };

    for (value, node) in choices.graph.iter() {
        let class = choices.class_of[value];
        for &stand_in in &stand_ins[value] {
            emitter.emit(stand_in, value);
        }
        // A rematerialised class is left to its readers, unless it is needed for its own sake.
        let is_left_to_readers =
            selection.is_rematerialised(class) && !choices.roots.contains(&class);
        if node.op.is_parameter() {
            emitter.keep_parameter(value, class);
        } else if selection.is_computed(class) && !is_left_to_readers {
            emitter.emit(class, value);
        }
    }
    emitter.finish()
}

type StandIns = ValueMap<SmallVec<[ClassId; 1]>>;

/// For each value of the source, the classes that are computed for it in another layout.
fn stand_ins(selection: &Selection<'_>) -> StandIns {
    let choices = selection.choices;
    let mut stand_ins: StandIns = choices.graph.table(SmallVec::new());
    for stand_in in &choices.history.stand_ins {
        let class = stand_in.class;
        let is_chosen = selection.is_computed(class) && selection.form(class).term == stand_in.term;
        let has_own_place = !choices.classes[class].values.is_empty();
        if is_chosen && !has_own_place && !selection.is_rematerialised(class) {
            stand_ins[stand_in.value].push(class);
        }
    }
    stand_ins
}

/// For each class, the values of the source that are no longer computed because its form does their
/// work, as a fused op does that of its parts. The last of them comes first.
fn absorbed_values(selection: &Selection<'_>, stand_ins: &StandIns) -> TiVec<ClassId, Operands> {
    let Choices { graph, class_of, classes, .. } = selection.choices;
    let mut absorbed: TiVec<ClassId, Operands> = vec![Operands::new(); classes.len()].into();
    // For each value, the nearest class among its readers that is computed.
    let mut absorbers: ValueMap<Option<ClassId>> = graph.table(None);

    for (value, node) in graph.iter().rev().filter(|(_, node)| !node.op.is_source()) {
        let class = class_of[value];
        let absorber = if selection.is_computed(class) { Some(class) } else { absorbers[value] };
        let Some(absorber) = stand_ins[value].last().copied().or(absorber) else { continue };
        if absorber != class {
            absorbed[absorber].push(value);
        }
        for &operand in &node.operands {
            absorbers[operand] = Some(absorber);
        }
    }
    absorbed
}

struct FormEmitter<'s, 'a> {
    selection: &'s Selection<'a>,
    choices: &'a Choices<'a>,
    editor: Editor<'a>,
    /// The class of each new value.
    classes: ValueMap<ClassId>,
    /// The latest new value of each class.
    latest: TiVec<ClassId, Option<Value>>,
    absorbed: TiVec<ClassId, Operands>,
}

/// A class that waits for its operands to be emitted.
struct PendingClass {
    class: ClassId,
    /// Those that are ready.
    operands: Operands,
}

impl FormEmitter<'_, '_> {
    fn keep_parameter(&mut self, old: Value, class: ClassId) {
        let new = self.editor.keep(old);
        self.classes.push(class);
        self.latest[class].get_or_insert(new);
    }

    /// Emits a class after whatever it needs, unless it is there already. A class that stands for
    /// no value of the source is named after `needed_by`, which is one.
    fn emit(&mut self, root: ClassId, needed_by: Value) {
        if self.latest[root].is_some() {
            return;
        }
        let mut stack = vec![PendingClass { class: root, operands: Operands::new() }];
        while let Some(mut pending) = stack.pop() {
            let form = self.selection.form(pending.class);
            let Some(&operand) = form.operands.get(pending.operands.len()) else {
                let value = self.add_node(pending, needed_by);
                if let Some(reader) = stack.last_mut() {
                    reader.operands.push(value);
                }
                continue;
            };

            match self.latest[operand] {
                Some(value) if !self.selection.is_rematerialised(operand) => {
                    pending.operands.push(value);
                    stack.push(pending);
                }
                _ => {
                    stack.push(pending);
                    stack.push(PendingClass { class: operand, operands: Operands::new() });
                }
            }
        }
    }

    fn add_node(
        &mut self,
        PendingClass { class, operands }: PendingClass,
        needed_by: Value,
    ) -> Value {
        let meaning = &self.selection.form(class).meaning;
        let name = self.name(class, needed_by);
        let origin = self.origin(class, &name);
        let mut node =
            Node { name, op: meaning.op.clone(), operands, ty: meaning.result.clone(), origin };

        let rules = self.choices.rules;
        let placer = self.choices.history.placers.get(&self.selection.form(class).term);
        match placer.and_then(|&rule| Some((rules.name(rule), rules.place(rule)?))) {
            Some((_, Place::Tiles(placement))) => node.origin.placement = Some(*placement),
            Some((rule, Place::Memory(memory))) => node = self.moved_to(memory, node, class, rule),
            None => {}
        }
        let value = self.editor.builder().copy(&node, &node.operands);
        self.classes.push(class);
        self.latest[class] = Some(value);
        value
    }

    /// Adds a node under another name, and gives the `move` of it that takes its place. Lowering
    /// then has it computed in that memory directly.
    fn moved_to(&mut self, memory: &Name, node: Node, class: ClassId, rule: &Name) -> Node {
        let name = self.editor.builder().names().fresh(&node.name);
        let computed = self.editor.builder().copy(&Node { name, ..node.clone() }, &node.operands);
        self.classes.push(class);
        Node {
            op: Op::named("move", [("to", Attr::Text(memory.clone()))]),
            operands: [computed].into_iter().collect(),
            origin: node.origin.remade_by(Provenance::Named(rule.clone())),
            ..node
        }
    }

    /// The value of the source whose place a class takes, if there is one.
    fn namesake(&self, class: ClassId) -> Option<Value> {
        match self.selection.form(class).added_by {
            AddedBy::Source(value) => Some(value),
            _ => self.choices.classes[class].values.first().copied(),
        }
    }

    fn name(&mut self, class: ClassId, needed_by: Value) -> Name {
        let namesake = self.namesake(class);
        let name = &self.choices.graph[namesake.unwrap_or(needed_by)].name;
        let is_first_copy = self.latest[class].is_none();
        if namesake.is_some() && is_first_copy {
            name.clone()
        } else {
            self.editor.builder().names().fresh(name)
        }
    }

    fn origin(&self, class: ClassId, name: &Name) -> Origin {
        let source = self.choices.graph;
        let form = self.selection.form(class);

        // It answers to the names of all that it replaces. A constant replaces no work.
        let mut sources = Vec::new();
        if !form.meaning.op.is_source() {
            let absorbed = self.absorbed[class].iter().rev();
            for &value in absorbed.chain(&self.choices.classes[class].values) {
                sources.extend(source[value].known_as().filter(|&it| it != name).cloned());
            }
        }

        let placed_like = form.added_by.value().or_else(|| self.namesake(class));
        let placement = placed_like.and_then(|value| source[value].origin.placement);
        Origin { sources: sources.into(), by: self.provenance(class), placement }
    }

    fn provenance(&self, class: ClassId) -> Option<Provenance> {
        let source = self.choices.graph;
        let form = self.selection.form(class);
        match form.added_by {
            AddedBy::Source(value) if form.cost.work > 0 && self.has_duplicate(class, value) => {
                Some(Provenance::Sharing)
            }
            AddedBy::Source(value) => source[value].origin.by.clone(),
            AddedBy::Body(value) => {
                let node = &source[value];
                node.origin.by.clone().or_else(|| Some(Provenance::Named(node.op.label().into())))
            }
            AddedBy::Layout => Some(Provenance::Named("layout".into())),
            AddedBy::Chain => Some(Provenance::Fuse),
            AddedBy::Rule(rule) => Some(Provenance::Named(self.choices.rules.name(rule).clone())),
        }
    }

    /// Whether the source computes a value's class a second time, with the same op.
    fn has_duplicate(&self, class: ClassId, value: Value) -> bool {
        let source = self.choices.graph;
        let is_duplicate = |&other: &Value| other != value && source[other].op == source[value].op;
        self.choices.classes[class].values.iter().any(is_duplicate)
    }

    fn finish(mut self) -> Extracted {
        for (old, &class) in self.choices.class_of.iter_enumerated() {
            if let Some(new) = self.latest[class] {
                self.editor.redirect(old, new);
            }
        }
        Extracted { graph: self.editor.finish().graph, classes: self.classes }
    }
}
