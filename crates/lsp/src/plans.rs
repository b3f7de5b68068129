//! Diagnostics, and the answers that wait for a plan.

use std::time::{Duration, Instant};

use gen_lsp_types::PublishDiagnosticsParams;
use lsp_server::{ErrorCode, RequestId, ResponseError};
use serde_json::{Value, json};
use tuck_ide::Problem;
use tuck_ir::{Name, Severity};

use crate::convert::{self, Places};
use crate::files::{Progress, Subject};
use crate::server::Server;
use crate::worker::{Answer, Finished, Job, Question};
use crate::{Reply, guarded, refusal};

/// How long the typing must pause before passes run unasked.
const PAUSE: Duration = Duration::from_millis(40);
/// How long a hover or a hint waits for a plan that is ready or should be cheap.
const PATIENCE: Duration = Duration::from_millis(200);
/// The longest text whose plan is expected to be cheap.
const SMALL_BYTES: usize = 16 << 10;

impl Server {
    /// Does what is due, now that no message is waiting.
    pub(crate) fn catch_up(&mut self) {
        self.check();
        let now = Instant::now();
        for job in self.worker.withdraw(|job| job.deadline.is_some_and(|deadline| deadline <= now))
        {
            if let Some(document) = self.files.open.get_mut(&job.path) {
                document.is_slow = true;
            }
            self.reply(&job, None);
        }
        while let Some(job) = self.worker.next_job().or_else(|| self.unasked_job(now)) {
            match self.files.subject(&job.path) {
                Ok(subject) => self.worker.start(job, subject),
                Err(error) => self.conclude(&job, Err(error)),
            }
        }
    }

    /// When something will be due, even if no message comes.
    pub(crate) fn next_alarm(&self) -> Option<Instant> {
        self.worker
            .next_deadline()
            .into_iter()
            .chain(self.unplanned().map(|_| self.last_change + PAUSE))
            .min()
    }

    /// The open files that have come this far, the one that the user is busy with first.
    fn at_stage(&self, progress: Progress) -> Vec<Name> {
        let documents =
            self.files.open.iter().filter(|(_, document)| document.progress == progress);
        let mut paths: Vec<_> = documents.map(|(path, _)| path.clone()).collect();
        paths.sort_by_key(|path| Some(path) != self.active.as_ref());
        paths
    }

    fn unplanned(&self) -> Option<Name> {
        self.at_stage(Progress::Checked).into_iter().next().filter(|_| !self.worker.is_busy())
    }

    fn unasked_job(&mut self, now: Instant) -> Option<Job> {
        while let Some(path) = self.unplanned().filter(|_| now >= self.last_change + PAUSE) {
            if self.files.open[&path]
                .problems
                .iter()
                .all(|problem| problem.severity < Severity::Error)
            {
                return Some(Job { id: None, path, question: Question::Problems, deadline: None });
            }
            self.planned(&path, Vec::new());
        }
        None
    }

    /// Publishes the quick problems of every file that a change bears on.
    pub(crate) fn check(&mut self) {
        for path in self.at_stage(Progress::Changed) {
            let subject = self.files.subject(&path);
            let found = subject.and_then(|subject| {
                guarded(|| subject.language.problems(subject.source(&self.files.db)))
            });
            if let Some(document) = self.files.open.get_mut(&path) {
                (document.problems, document.progress) =
                    (found.unwrap_or_else(as_problems), Progress::Checked);
            }
            self.publish(&path);
            // Checking a long file can outlast the pause, and the worker would then read it beside
            // every edit.
            self.last_change = Instant::now();
        }
    }

    pub(crate) fn publish(&mut self, path: &Name) {
        let (document, mut places) = (&self.files.open[path], Places::new(&self.files));
        let diagnostics = document
            .problems
            .iter()
            .map(|problem| places.diagnostic(&self.abilities, &document.text, problem))
            .collect();
        let params = PublishDiagnosticsParams {
            uri: document.uri.clone(),
            version: Some(document.version),
            diagnostics,
        };
        self.client.notify("textDocument/publishDiagnostics", params);
    }

    /// Adds the problems that passes found, and has the editor ask again for what the plan decides.
    fn planned(&mut self, path: &Name, mut problems: Vec<Problem>) {
        let Some(document) = self.files.open.get_mut(path) else { return };
        document.progress = Progress::Planned;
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
    /// answered at once.
    pub(crate) fn defer(
        &mut self,
        id: RequestId,
        subject: &Subject,
        question: Question,
    ) -> Reply<Option<Value>> {
        let is_urgent = matches!(question, Question::Hover(_) | Question::Hints(_));
        let document = self.files.open.get(&subject.path);
        let is_ready = document.is_some_and(|document| document.progress == Progress::Planned);
        let is_cheap = subject.text.as_str().len() <= SMALL_BYTES
            && document.is_none_or(|document| !document.is_slow);
        if is_urgent && !is_ready && !is_cheap {
            return self.compose(subject, &question, None).map(Some);
        }
        let deadline = is_urgent.then(|| Instant::now() + PATIENCE);
        self.worker.enqueue(Job { id: Some(id), path: subject.path.clone(), question, deadline });
        Ok(None)
    }

    /// Answers some waiting requests now, as well as can be done without a plan.
    pub(crate) fn abandon(&mut self, is_stale: impl Fn(&Job) -> bool) {
        for job in self.worker.withdraw(is_stale) {
            self.reply(&job, None);
        }
    }

    pub(crate) fn finish(&mut self, finished: Finished) {
        match (self.worker.finish(), finished) {
            (Some(job), Some(answer)) => self.conclude(&job, answer),
            (Some(job), None) => self.reply(&job, None),
            (None, _) => {}
        }
    }

    fn conclude(&mut self, job: &Job, answer: Reply<Answer>) {
        match (&job.id, answer) {
            (Some(id), Err(error)) => self.client.reply(id, Err(error)),
            (None, Err(error)) => self.planned(&job.path, as_problems(error)),
            (_, Ok(Answer::Problems(problems))) => self.planned(&job.path, problems),
            (_, Ok(answer)) => self.reply(job, Some(answer)),
        }
    }

    fn reply(&mut self, job: &Job, answer: Option<Answer>) {
        if let Some(id) = &job.id {
            let reply =
                guarded(|| self.compose(&self.files.subject(&job.path)?, &job.question, answer));
            self.client.reply(id, reply.flatten());
        }
    }

    /// The result of a request: the quick half of it, with the worker's half if there is one.
    fn compose(&mut self, subject: &Subject, question: &Question, answer: Option<Answer>) -> Reply {
        let (language, source, text) =
            (subject.language, subject.source(&self.files.db), &subject.text);
        match (question, answer) {
            (Question::Hover(offset), answer) => {
                Ok(json!(language.hover(source, *offset).map(|mut hover| {
                    if let Some(Answer::Hover(Some(facts))) = answer {
                        hover.markdown = format!("{}\n\n{facts}", hover.markdown.trim_end());
                    }
                    convert::hover(&self.abilities, text, hover)
                })))
            }
            (Question::Hints(span), answer) => {
                let mut hints = language.hints(source, span.clone());
                if let Some(Answer::Hints(choices)) = answer {
                    hints.extend(choices);
                }
                hints.sort_by_key(|hint| hint.offset);
                Ok(hints.into_iter().map(|hint| json!(convert::hint(text, hint))).collect())
            }
            (_, Some(Answer::Lenses(lenses))) => {
                let uri = self.files.uri(&subject.path);
                Ok(lenses
                    .into_iter()
                    .map(|lens| json!(convert::lens(text, uri.as_ref(), lens)))
                    .collect())
            }
            (_, Some(Answer::Lowered(lowered))) => self.show_lowered(&subject.path, lowered),
            _ => Err(refusal(
                ErrorCode::ContentModified,
                "the file changed before the answer was ready",
            )),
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
