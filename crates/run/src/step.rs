//! One op on fixed memory, ready to run.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Name, Site, Variant};
use tuck_kernels::{Machine, Place, Task};
use tuck_ops::{Checked, Meaning, Oracle};

use crate::body::{BodyWorkspace, PreparedBody};
use crate::collective::CollectiveCall;
use crate::custom::{CustomKernel, KernelCall, Kernels};
use crate::remote::{RemoteBuffers, Transfer};
use crate::shards::ReplicaShards;
use crate::transport::{Alone, Transport};

pub(crate) struct PreparedStep {
    /// The name of the step's result, for errors.
    name: Name,
    action: StepAction,
}

enum StepAction {
    /// The result is in its place already.
    Idle,
    BuiltIn(Task),
    /// The tasks of a step that runs in bands, in order.
    Bands(Vec<Task>),
    /// A target kernel, which is computed by its body.
    Body(Box<PreparedBody>),
    Exchange(Box<Transfer>),
    Collective(Box<CollectiveCall>),
    Custom {
        kernel: CustomKernel,
        call: Box<KernelCall>,
    },
}

impl PreparedStep {
    fn new(name: &Name, action: StepAction) -> Self {
        Self { name: name.clone(), action }
    }

    /// What stands in for a step until its sizes are known.
    pub(crate) fn pending() -> Self {
        Self::new(&Name::from(""), StepAction::Idle)
    }

    pub(crate) fn bands(name: &Name, tasks: Vec<Task>) -> Self {
        Self::new(name, StepAction::Bands(tasks))
    }

    pub(crate) fn transfer(name: &Name, transfer: Transfer) -> Self {
        Self::new(name, StepAction::Exchange(Box::new(transfer)))
    }
}

/// Prepares steps, and runs them.
pub(crate) struct StepRunner {
    pub(crate) machine: Machine,
    pub(crate) kernels: Kernels,
    pub(crate) remote: RemoteBuffers,
    pub(crate) shards: ReplicaShards,
    pub(crate) body_workspace: BodyWorkspace,
}

impl StepRunner {
    /// The user's kernel for the opaque op that computes the value `name`.
    pub(crate) fn custom_kernel(&self, name: &Name, meaning: &Meaning) -> Checked<CustomKernel> {
        let op = meaning.op.label();
        self.kernels.find(&op).ok_or_else(|| {
            let message =
                format!("`{op}` is opaque and has no kernel, so `{name}` can't be computed");
            let help = format!(
                "give `{op}` a `body` in its declaration, or a kernel with \
                 `program.runner().kernel(…)`"
            );
            Diagnostic::error("no-kernel", message).at_value(name, "it is called here").help(help)
        })
    }

    pub(crate) fn prepare(
        &self,
        oracle: &dyn Oracle,
        name: &Name,
        meaning: Arc<Meaning>,
        variant: &Variant,
        operands: Vec<Place>,
        result: Place,
    ) -> Checked<PreparedStep> {
        let action = if meaning.declared(variant).is_some_and(|proposal| proposal.is_idle) {
            StepAction::Idle
        } else if meaning.is_opaque() {
            let kernel = self.custom_kernel(name, &meaning)?;
            StepAction::Custom { kernel, call: Box::new(KernelCall { meaning, operands, result }) }
        } else if let Some(body) = meaning.body().filter(|_| meaning.target_kernel.is_some()) {
            StepAction::Body(Box::new(self.prepare_body(oracle, name, body, operands, result)?))
        } else if let Some(collective) = meaning.collective() {
            let operand = operands[0].clone();
            let shards = self.shards.slices_for(name);
            StepAction::Collective(Box::new(CollectiveCall { collective, operand, result, shards }))
        } else if let Some(exchange) = meaning.exchange()
            // The executor has all of a received input at hand, so that is a plain copy.
            && !meaning.receives()
        {
            StepAction::Exchange(Box::new(Transfer::of_exchange(&exchange, &operands, result)?))
        } else {
            let task = self.machine.prepare(&meaning, variant, &operands, &result);
            StepAction::BuiltIn(task.map_err(|error| blamed(name, error))?)
        };
        Ok(PreparedStep::new(name, action))
    }

    /// # Safety
    /// The memory that the step was prepared on must be alive, and borrowed by nothing.
    pub(crate) unsafe fn run(
        &mut self,
        step: &mut PreparedStep,
        transport: &mut dyn Transport,
    ) -> Checked<()> {
        let outcome = match &mut step.action {
            StepAction::Idle => Ok(()),
            // SAFETY: the caller vouches for the memory.
            StepAction::BuiltIn(task) => unsafe { self.machine.run(task) },
            StepAction::Body(body) => {
                // SAFETY: as above, and the body owns the rest. Its steps name this one in errors.
                return body.steps.iter_mut().try_for_each(|it| unsafe { self.run(it, transport) });
            }
            StepAction::Bands(tasks) => {
                // SAFETY: as above.
                tasks.iter().try_for_each(|task| unsafe { self.machine.run(task) })
            }
            // SAFETY: as above.
            StepAction::Exchange(transfer) => unsafe { self.remote.run(transfer) },
            // SAFETY: as above.
            StepAction::Collective(call) => unsafe { call.run(transport) },
            StepAction::Custom { kernel, call } => kernel(call).map_err(|why| {
                let message = format!("the kernel of `{}` failed: {why}", call.meaning.op.label());
                Diagnostic::error("kernel", message)
                    .help("check the kernel, and the values that it is given")
            }),
        };
        outcome.map_err(|error| blamed(&step.name, error))
    }

    /// Prepares an op and runs it once, as for a piece of a lazy weight.
    ///
    /// # Safety
    /// The places must be alive, and borrowed by nothing.
    pub(crate) unsafe fn compute_now(
        &mut self,
        oracle: &dyn Oracle,
        name: &Name,
        meaning: Arc<Meaning>,
        operands: Vec<Place>,
        result: Place,
    ) -> Checked<()> {
        let mut step = self.prepare(oracle, name, meaning, &Variant::Fresh, operands, result)?;
        // SAFETY: the caller vouches for the places.
        unsafe { self.run(&mut step, &mut Alone) }
    }
}

/// An error, as that of the step which computes the value `name`.
fn blamed(name: &Name, error: Diagnostic) -> Diagnostic {
    let message = format!("`{name}` can't be computed: {}", error.message);
    Diagnostic { message, ..error }.first_at(Site::Value(name.clone()), "in this step")
}
