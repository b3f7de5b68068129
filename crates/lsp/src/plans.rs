//! Diagnostics, and the answers that wait for a plan.
//!
//! After a change, each open file is first checked on the main loop, and its quick problems are
//! published. Once the typing pauses, the worker plans it, and the problems that passes find are
//! added. A hover or a hint has a quick half and a slow half, and gives up on the slow one when
//! that is long in coming. The last plan then stands in for it, away from the edits.

use std::time::{Duration, Instant};

use gen_lsp_types::PublishDiagnosticsParams;
use lsp_server::{ErrorCode, RequestId, ResponseError};
use serde_json::{Value, json};
use tuck_ide::{Problem, Unplanned};
use tuck_ir::{Name, Severity};

use crate::convert::{self, LocationConverter};
use crate::files::{AnalysisStage, FileSnapshot};
use crate::question::{SlowAnswer, SlowQuestion};
use crate::reply::{Reply, guarded, refusal};
use crate::server::Server;
use crate::worker::WorkerJob;

/// How long the typing must pause before passes run unasked.
const PAUSE: Duration = Duration::from_millis(40);
/// How long a hover or a hint waits for a plan that is ready or should be cheap.
const PATIENCE: Duration = Duration::from_millis(200);
/// The longest text whose plan is expected to be cheap.
const SMALL_BYTES: usize = 16 << 10;

impl Server {
    /// Does what is due, now that no message is waiting.
    pub(crate) fn catch_up(&mut self) {
        self.check_changed_files();

        let now = Instant::now();
        let is_overdue = |job: &WorkerJob| job.deadline.is_some_and(|deadline| deadline <= now);
        for job in self.worker.withdraw(is_overdue) {
            if let Some(document) = self.files.open.get_mut(&job.path) {
                document.is_slow = true;
            }
            self.reply(&job, None);
        }

        // This ends as soon as a job starts, since the worker is then busy.
        while let Some(job) = self.worker.next_job().or_else(|| self.background_job(now)) {
            match self.files.snapshot(&job.path) {
                Ok(snapshot) => self.worker.start(job, snapshot),
                Err(error) => self.conclude(&job, Err(error)),
            }
        }
    }

    /// When something will be due, even if no message comes.
    pub(crate) fn next_alarm(&self) -> Option<Instant> {
        let end_of_pause = self.next_to_plan().map(|_| self.last_change + PAUSE);
        [self.worker.next_deadline(), end_of_pause].into_iter().flatten().min()
    }

    /// The open files that have come this far, the one that the user is busy with first.
    fn files_at(&self, stage: AnalysisStage) -> Vec<Name> {
        let documents = self.files.open.iter().filter(|(_, document)| document.stage == stage);
        let mut paths: Vec<_> = documents.map(|(path, _)| path.clone()).collect();
        paths.sort_by_key(|path| Some(path) != self.active.as_ref());
        paths
    }

    /// A file that has no plan yet, if the worker is free for it.
    fn next_to_plan(&self) -> Option<Name> {
        if self.worker.is_busy() {
            return None;
        }
        self.files_at(AnalysisStage::Checked).into_iter().next()
    }

    /// A job that no request asked for: to find the problems that only passes show.
    fn background_job(&mut self, now: Instant) -> Option<WorkerJob> {
        if now < self.last_change + PAUSE {
            return None;
        }
        while let Some(path) = self.next_to_plan() {
            let problems = &self.files.open[&path].problems;
            if problems.iter().all(|problem| problem.severity < Severity::Error) {
                return Some(WorkerJob {
                    id: None,
                    path,
                    question: SlowQuestion::Problems,
                    deadline: None,
                });
            }
            // A file with an error can't be compiled, so there is no more to find.
            self.mark_planned(&path, Vec::new());
        }
        None
    }

    /// Publishes the quick problems of every file that a change bears on.
    pub(crate) fn check_changed_files(&mut self) {
        for path in self.files_at(AnalysisStage::Changed) {
            let problems = self.quick_problems(&path).unwrap_or_else(as_problems);
            if let Some(document) = self.files.open.get_mut(&path) {
                document.problems = problems;
                document.stage = AnalysisStage::Checked;
            }
            self.publish(&path);
            // Checking a long file can outlast the pause, and the worker would then read it beside
            // every edit.
            self.last_change = Instant::now();
        }
    }

    fn quick_problems(&self, path: &Name) -> Reply<Vec<Problem>> {
        let snapshot = self.files.snapshot(path)?;
        guarded(|| snapshot.language.problems(snapshot.context(&self.files.db)))
    }

    /// Sends the client all the problems of an open file.
    pub(crate) fn publish(&mut self, path: &Name) {
        let document = &self.files.open[path];
        let mut converter = LocationConverter::new(&self.files);
        let mut diagnostics = Vec::new();
        for problem in &document.problems {
            diagnostics.push(converter.diagnostic(&self.abilities, &document.text, problem));
        }
        let uri = document.uri.clone();
        let params = PublishDiagnosticsParams { uri, version: Some(document.version), diagnostics };
        self.client.notify("textDocument/publishDiagnostics", params);
    }

    /// Adds the problems that passes found, and has the editor ask again for what the plan decides.
    fn mark_planned(&mut self, path: &Name, mut problems: Vec<Problem>) {
        let Some(document) = self.files.open.get_mut(path) else { return };
        document.stage = AnalysisStage::Planned;
        problems.retain(|problem| !document.problems.contains(problem));
        if !problems.is_empty() {
            document.problems.append(&mut problems);
            self.publish(path);
        }

        if self.abilities.refreshes_hints {
            self.client.request("workspace/inlayHint/refresh", Value::Null);
        }
        if self.abilities.refreshes_lenses {
            self.client.request("workspace/codeLens/refresh", Value::Null);
        }
    }

    /// Hands a request to the worker. A hover or a hint whose plan may be long in coming is
    /// answered at once instead.
    pub(crate) fn defer(
        &mut self,
        id: RequestId,
        snapshot: &FileSnapshot,
        question: SlowQuestion,
    ) -> Reply<Option<Value>> {
        let is_urgent = matches!(question, SlowQuestion::Hover(_) | SlowQuestion::Hints(_));
        let document = self.files.open.get(&snapshot.path);
        let is_ready = document.is_some_and(|document| document.stage == AnalysisStage::Planned);
        let was_slow = document.is_some_and(|document| document.is_slow);
        let is_cheap = snapshot.text.as_str().len() <= SMALL_BYTES && !was_slow;
        if is_urgent && !is_ready && !is_cheap {
            return self.compose(snapshot, &question, None).map(Some);
        }

        let deadline = is_urgent.then(|| Instant::now() + PATIENCE);
        self.worker.enqueue(WorkerJob {
            id: Some(id),
            path: snapshot.path.clone(),
            question,
            deadline,
        });
        Ok(None)
    }

    /// Answers some waiting requests now, as well as can be done without a plan.
    pub(crate) fn answer_without_plans(&mut self, is_stale: impl Fn(&WorkerJob) -> bool) {
        for job in self.worker.withdraw(is_stale) {
            self.reply(&job, None);
        }
    }

    /// Takes what the worker's job ended in, which is nothing if it was cancelled.
    pub(crate) fn finish(&mut self, answer: Option<Reply<SlowAnswer>>) {
        let Some(job) = self.worker.finish() else { return };
        // Planning for a lens can outlast the pause. Work that then began unasked would only be in
        // the way of the next edit.
        if matches!(job.question, SlowQuestion::Lenses) {
            self.last_change = Instant::now();
        }
        match answer {
            Some(answer) => self.conclude(&job, answer),
            None => self.reply(&job, None),
        }
    }

    /// Passes an answer to whoever wanted it: a request, or else the file's list of problems.
    fn conclude(&mut self, job: &WorkerJob, answer: Reply<SlowAnswer>) {
        match answer {
            Ok(SlowAnswer::Problems(problems, last_plan)) => {
                if let Some(document) = self.files.open.get_mut(&job.path) {
                    document.last_plan = last_plan;
                }
                self.mark_planned(&job.path, problems);
            }
            Ok(answer) => self.reply(job, Some(answer)),
            Err(error) => match &job.id {
                Some(id) => self.client.reply(id, Err(error)),
                None => self.mark_planned(&job.path, as_problems(error)),
            },
        }
    }

    /// Answers the request that waits for a job, if one does.
    fn reply(&mut self, job: &WorkerJob, answer: Option<SlowAnswer>) {
        let Some(id) = &job.id else { return };
        let reply = guarded(|| {
            let snapshot = self.files.snapshot(&job.path)?;
            self.compose(&snapshot, &job.question, answer)
        });
        self.client.reply(id, reply.flatten());
    }

    /// The result of a request: the quick half of it, with the worker's half if there is one.
    fn compose(
        &mut self,
        snapshot: &FileSnapshot,
        question: &SlowQuestion,
        answer: Option<SlowAnswer>,
    ) -> Reply {
        match (question, answer) {
            (SlowQuestion::Hover(offset), Some(SlowAnswer::Hover(facts))) => Ok(match facts {
                Some(facts) => self.planned_hover(snapshot, *offset, &facts),
                None => self.unplanned_hover(snapshot, *offset, Unplanned::Broken),
            }),
            (SlowQuestion::Hover(offset), _) => {
                Ok(self.unplanned_hover(snapshot, *offset, Unplanned::All))
            }
            (SlowQuestion::Hints(span), Some(SlowAnswer::Hints(hints))) => {
                Ok(self.hints(snapshot, span, hints, Unplanned::Broken))
            }
            (SlowQuestion::Hints(span), _) => {
                Ok(self.hints(snapshot, span, Vec::new(), Unplanned::All))
            }
            (_, Some(SlowAnswer::Lenses(lenses))) => {
                let uri = self.files.uri(&snapshot.path);
                let convert = |lens| json!(convert::lens(&snapshot.text, uri.as_ref(), lens));
                Ok(lenses.into_iter().map(convert).collect())
            }
            (_, Some(SlowAnswer::Lowered(lowered))) => self.show_lowered(&snapshot.path, lowered),
            // Lenses and lowered programs have no quick half.
            _ => {
                let why = "the file changed before the answer was ready";
                Err(refusal(ErrorCode::ContentModified, why))
            }
        }
    }
}

/// A failure of the analysis itself, shown at the top of the file.
fn as_problems(ResponseError { message, .. }: ResponseError) -> Vec<Problem> {
    vec![Problem {
        span: 0..0,
        severity: Severity::Error,
        code: "bug",
        message,
        related: Vec::new(),
        fixes: Vec::new(),
    }]
}
