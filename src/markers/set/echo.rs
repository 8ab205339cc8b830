//! Which of the texts that a set types would satisfy one of its own markers, if the guest echoed them.

use super::parts::Input;
use super::whole::MarkerSet;
use crate::markers::logs::Log;
use crate::markers::matching::grep::Matching;
use crate::support::error::Result;

pub(crate) struct Echo<'a> {
    pub(crate) input: &'a Input,
    pub(crate) text: &'a str,
    /// Where the echo would show.
    pub(crate) log: Log,
}

impl<'a> Echo<'a> {
    /// The texts that are typed before this marker and that it matches, if it needs a match at all.
    pub(crate) fn meeting(set: &'a MarkerSet, index: usize, matching: &Matching) -> Result<Vec<Self>> {
        let wants_a_line =
            set.marker(index).filter(|marker| !marker.sense.accepts(0) && !marker.is_power_cut());
        let (Some(marker), false) = (wants_a_line, set.inputs.is_empty()) else { return Ok(Vec::new()) };
        let mut echoes = Vec::new();
        for input in set.inputs.iter().take_while(|input| input.after < Some(index)) {
            let Some(text) = set.typed(input) else { continue };
            let logs = [Log::Kernel, Log::Screen]
                .iter()
                .filter(|log| marker.target.logs.contains(log) && !text.trim().is_empty());
            echoes.extend(logs.map(|&log| Self { input, text, log }));
        }
        let lines = String::from_iter(echoes.iter().flat_map(|echo| [echo.text, "\n"]));
        let matched = marker.pattern.matcher(matching).lines(lines.as_bytes(), matching)?;
        Ok(echoes
            .into_iter()
            .zip(0..)
            .filter(|(_, line)| matched.contains(line))
            .map(|(echo, _)| echo)
            .collect())
    }
}
