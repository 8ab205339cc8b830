//! Finds the echo of a typed line, which a shell may wrap or draw again, and a kernel's messages may cut into pieces.

use std::collections::BTreeMap;

/// `P` stands for a prompt at which the echo may have begun.
pub(super) struct EchoFinder<P> {
    typed: Vec<u8>,
    /// How much of the typed text may have been echoed by now, each with the latest prompt that allows it.
    progress: BTreeMap<usize, P>,
}

/// A prompt on the line that is being read.
pub(super) struct EchoStart<'a, P> {
    pub(super) prompt: P,
    /// The rest of the line.
    pub(super) rest: &'a [u8],
    /// Whether the echo may come lines later. Text in a command's output that only looks like a prompt is not trusted so far.
    pub(super) may_wait: bool,
}

/// Shells add blanks and backspaces where they wrap a line, and show what is not ASCII as they like, often as `?`.
fn visible(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().copied().filter(|byte| byte.is_ascii_graphic() && *byte != b'?')
}

impl<P: Clone> EchoFinder<P> {
    pub(super) fn new(typed: &str) -> Self {
        Self { typed: visible(typed.as_bytes()).collect(), progress: BTreeMap::new() }
    }

    /// Returns the echo's prompt if this line ends it: one that holds the rest of the typed text, and nothing more.
    /// `redrawn` is what follows the last carriage return in the middle of the line.
    pub(super) fn read(
        &mut self,
        line: &[u8],
        redrawn: Option<&[u8]>,
        starts: &[EchoStart<'_, P>],
    ) -> Option<P> {
        let begun = self.progress.range(1..).next_back().map(|(_, prompt)| prompt);
        let mut found =
            starts.first().map(|start| &start.prompt).or(begun).filter(|_| self.is_redrawn_in(redrawn));
        let earlier = self.progress.iter().map(|(done, prompt)| (*done, prompt, line, false));
        let here = starts.iter().map(|start| (0, &start.prompt, start.rest, start.may_wait));
        let mut reached = Vec::new();
        for (done, prompt, text, may_wait) in earlier.chain(here) {
            let rest = &self.typed[done..];
            let echoed = visible(text).zip(rest).take_while(|(seen, typed)| seen == *typed).count();
            if echoed == rest.len() && visible(text).nth(echoed).is_none() {
                found = Some(prompt).filter(|_| !self.is_redrawn_in(redrawn)).or(found).or(Some(prompt));
            }
            reached
                .extend((done + usize::from(!may_wait)..=done + echoed).map(|done| (done, prompt.clone())));
        }
        let found = found.cloned();
        self.progress.extend(reached);
        found.inspect(|_| self.progress.clear())
    }

    /// A shell that scrolls a long line sideways shows only its end, behind a `<`.
    fn is_redrawn_in(&self, redrawn: Option<&[u8]>) -> bool {
        let shown = Vec::from_iter(visible(redrawn.unwrap_or_default()));
        let end = shown.strip_prefix(b"<").unwrap_or(&shown);
        !end.is_empty() && (self.typed.ends_with(end) || end.ends_with(&self.typed))
    }
}
