//! One op on fixed memory, ready to run.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Name, Site, Variant};
use tuck_kernels::{Machine, Place, Task};
use tuck_ops::{Checked, Meaning};

use crate::collective::CollectiveCall;
use crate::custom::Kernel;
use crate::exchange::{Remote, Transfer};
use crate::shards::Shards;
use crate::{KernelCall, Kernels, Transport};

enum Action {
    /// The result is in its place already.
    Idle,
    BuiltIn(Task),
    Exchange(Box<Transfer>),
    Collective(Box<CollectiveCall>),
    Custom(Kernel, Box<KernelCall>),
}

pub(crate) struct Step {
    name: Name,
    action: Action,
}

impl Step {
    pub(crate) fn transfer(name: &Name, transfer: Transfer) -> Self {
        Self { name: Name::from(&**name), action: Action::Exchange(Box::new(transfer)) }
    }
}

/// What prepares and runs steps.
pub(crate) struct Runner {
    pub(crate) machine: Machine,
    pub(crate) kernels: Kernels,
    pub(crate) remote: Remote,
    pub(crate) shards: Shards,
}

impl Runner {
    /// The user's kernel for an opaque op.
    pub(crate) fn kernel(&self, name: &Name, meaning: &Meaning) -> Checked<Kernel> {
        let op = meaning.op.label();
        self.kernels.find(&op).ok_or_else(|| {
            Diagnostic::error("no-kernel", format!("`{op}` is opaque and has no kernel, so `{name}` can't be computed"))
                .at_value(name, "it is called here")
                .help(format!("give `{op}` a `body` in its declaration, or a kernel with `program.runner().kernel(…)`"))
        })
    }

    pub(crate) fn prepare(
        &self,
        name: &Name,
        meaning: Arc<Meaning>,
        variant: &Variant,
        operands: Vec<Place>,
        result: Place,
    ) -> Checked<Step> {
        let action = if meaning.declared(variant).is_some_and(|proposal| proposal.is_idle) {
            Action::Idle
        } else if meaning.is_opaque() {
            Action::Custom(
                self.kernel(name, &meaning)?,
                Box::new(KernelCall { meaning, operands, result }),
            )
        } else if let Some(collective) = meaning.collective() {
            let (operand, reordering) = (operands[0].clone(), self.shards.reordering(name));
            Action::Collective(Box::new(CollectiveCall { collective, operand, result, reordering }))
        } else if let Some(exchange) = meaning.exchange() {
            Action::Exchange(Box::new(self.remote.prepare(&exchange, operands, result)?))
        } else {
            let task = self.machine.prepare(&meaning, variant, &operands, &result);
            Action::BuiltIn(task.map_err(|error| blamed(name, error))?)
        };
        // A copy, since sharing each name would keep the pages of the whole program resident.
        Ok(Step { name: Name::from(&**name), action })
    }

    /// # Safety
    /// The memory that the step was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(
        &mut self,
        step: &mut Step,
        transport: &mut dyn Transport,
    ) -> Checked<()> {
        let outcome = match &mut step.action {
            Action::Idle => Ok(()),
            // SAFETY: the caller vouches for the memory.
            Action::BuiltIn(task) => unsafe { self.machine.run(task) },
            // SAFETY: as above.
            Action::Exchange(transfer) => unsafe { self.remote.run(transfer) },
            // SAFETY: as above.
            Action::Collective(call) => unsafe { call.run(transport) },
            Action::Custom(kernel, call) => kernel(call).map_err(|why| {
                Diagnostic::error(
                    "kernel",
                    format!("the kernel of `{}` failed: {why}", call.meaning.op.label()),
                )
                .help("check the kernel, and the values that it is given")
            }),
        };
        outcome.map_err(|error| blamed(&step.name, error))
    }
}

fn blamed(name: &Name, error: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("`{name}` can't be computed: {}", error.message), ..error }
        .first_at(Site::Value(name.clone()), "in this step")
}
