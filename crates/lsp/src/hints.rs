//! Putting a hover or some hints together, from the types, the new plan and the last one.

use serde_json::{Value, json};
use tuck_ide::{Hint, LastPlan, Unplanned};
use tuck_ir::Span;

use crate::convert;
use crate::files::FileSnapshot;
use crate::server::Server;

impl Server {
    fn last_plan(&self, snapshot: &FileSnapshot) -> Option<&LastPlan> {
        Some(&self.files.open.get(&snapshot.path)?.last_plan)
    }

    /// The quick hover, followed by the `facts` of the new plan.
    pub(crate) fn planned_hover(
        &self,
        snapshot: &FileSnapshot,
        offset: usize,
        facts: &str,
    ) -> Value {
        let context = snapshot.context(&self.files.db);
        let Some(mut hover) = snapshot.language.hover(context, offset) else { return Value::Null };
        hover.markdown = format!("{}\n\n{facts}", hover.markdown.trim_end());
        convert::hover(&self.abilities, &snapshot.text, hover)
    }

    /// The hover from the last plan if that still holds, or else the quick one.
    pub(crate) fn unplanned_hover(
        &self,
        snapshot: &FileSnapshot,
        offset: usize,
        unplanned: Unplanned,
    ) -> Value {
        let language = snapshot.language;
        let context = snapshot.context(&self.files.db);
        let last_plan = self.last_plan(snapshot);
        let kept = last_plan.and_then(|last| language.kept_hover(context, last, unplanned, offset));
        match kept.or_else(|| language.hover(context, offset)) {
            Some(hover) => convert::hover(&self.abilities, &snapshot.text, hover),
            None => Value::Null,
        }
    }

    /// The quick hints, those of the new plan, and those of the last one for the other graphs.
    pub(crate) fn hints(
        &self,
        snapshot: &FileSnapshot,
        span: &Span,
        planned: Vec<Hint>,
        unplanned: Unplanned,
    ) -> Value {
        let context = snapshot.context(&self.files.db);
        let mut hints = snapshot.language.hints(context, span.clone());
        hints.extend(planned);
        if let Some(last) = self.last_plan(snapshot) {
            hints.extend(snapshot.language.kept_hints(context, last, unplanned, span.clone()));
        }
        hints.sort_by_key(|hint| hint.offset);
        hints.into_iter().map(|hint| json!(convert::hint(&snapshot.text, hint))).collect()
    }
}
