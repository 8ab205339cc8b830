//! Finds the echo of a typed line, which a shell may wrap or draw again, and a kernel's messages may cut into pieces.

use std::collections::BTreeMap;

use crate::markers::matching::form::LogForm;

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
    /// `redrawn` is the part of the line that the shell may have drawn over what it had shown.
    pub(super) fn read(
        &mut self,
        line: &[u8],
        redrawn: Option<&[u8]>,
        starts: &[EchoStart<'_, P>],
    ) -> Option<P> {
        // A line that is drawn again may begin anywhere in the typed text.
        let begun = starts.first().map(|start| &start.prompt).or(self.progress.values().next_back());
        let anywhere = begun
            .zip(redrawn)
            .into_iter()
            .flat_map(|(prompt, text)| (0..self.typed.len()).map(move |done| (done, prompt, text, true)));
        let earlier = self.progress.iter().map(|(done, prompt)| (*done, prompt, line, false));
        let here = starts.iter().map(|start| (0, &start.prompt, start.rest, start.may_wait));
        let (mut found, mut reached) = (None, BTreeMap::new());
        for (done, prompt, text, may_wait) in earlier.chain(here).chain(anywhere) {
            let rest = &self.typed[done..];
            let echoed = visible(text).zip(rest).take_while(|(seen, typed)| seen == *typed).count();
            if echoed == rest.len() && visible(text).nth(echoed).is_none() {
                found = Some(prompt);
            }
            reached.extend((done + usize::from(!may_wait)..=done + echoed).map(|done| (done, prompt)));
        }
        let (found, reached) = (
            found.cloned(),
            Vec::from_iter(reached.into_iter().map(|(done, prompt)| (done, prompt.clone()))),
        );
        self.progress.extend(reached);
        found.inspect(|_| self.progress.clear())
    }
}

/// What follows the last carriage return in the middle of a line. A shell that scrolls a long line sideways draws it
/// again behind a `<`, and may do so right after a kernel message.
pub(super) fn redrawn_part(line: &[u8]) -> Option<Vec<u8>> {
    let parts = line.split(|byte| *byte == b'\r').map(|part| LogForm::Plain.of(part));
    let (index, last) = parts.filter(|part| visible(part).next().is_some()).enumerate().last()?;
    last.strip_prefix(b"<").map(<[u8]>::to_vec).or((index > 0).then_some(last))
}
