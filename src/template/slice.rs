//! Cuts a part out of a value.

use std::ops::Range;

use super::{Piece, Value, ValueBuilder};

impl Value {
    /// Gives the part of the value that has these bytes of the outline. A variable that is cut, or that ends where
    /// the part starts, is folded.
    pub(crate) fn slice(&self, bytes: Range<usize>) -> Self {
        let mut slice = ValueBuilder::default();
        self.copy(&bytes, &mut 0, &mut slice);
        slice.finish()
    }

    fn copy(&self, bytes: &Range<usize>, position: &mut usize, slice: &mut ValueBuilder) {
        slice.folded.add(&self.folded);
        for piece in &self.pieces {
            let start = *position;
            let end = start + outline_length(piece);
            let inside = bytes.start <= start && end <= bytes.end && end > bytes.start;
            match piece {
                _ if inside => slice.piece(piece),
                _ if end < bytes.start || start > bytes.end => {}
                Piece::Text(text) => {
                    slice.text(&text[bytes.start.max(start) - start..bytes.end.min(end) - start]);
                }
                Piece::Variable(binding) => {
                    slice.folded.variables.insert(binding.name.clone());
                    binding.value.copy(bytes, position, slice);
                }
                Piece::Probe(_) => {}
            }
            *position = end;
        }
    }
}

fn outline_length(piece: &Piece) -> usize {
    match piece {
        Piece::Text(text) => text.len(),
        Piece::Variable(binding) => binding.value.pieces.iter().map(outline_length).sum(),
        Piece::Probe(_) => Value::HOLE.len_utf8(),
    }
}
