//! A place in encoded bytes. Every read is checked against the input.

use super::{CodecError, Result, wire};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// Takes a struct's fields in their declared order. A record that raises
    /// [`Decoder::guessed`] or fails must be decoded again with care.
    Quick,
    /// Matches fields by name.
    Careful,
}

pub(super) struct Decoder<'de> {
    pub rest: &'de [u8],
    pub mode: Mode,
    /// Whether a type was handed a value that it had not asked for, by kind or by name.
    pub guessed: bool,
    names: Vec<&'de str>,
    /// For each one-byte name, the field that it was last found equal to.
    fields: [*const &'static str; 256],
}

#[cold]
fn truncated() -> CodecError {
    CodecError::corrupt("the bytes end inside a value")
}

/// The first `length` of `bytes`, if they are short ASCII. It looks at a fixed number of bytes, since
/// branching on an unpredictable length costs more than all the rest of decoding a string.
#[inline(always)]
#[allow(unsafe_code)]
fn short_ascii(bytes: &[u8], length: usize) -> Option<&str> {
    const MOST: usize = 128;
    static HIGH_BITS_THEN_ZEROS: [[u8; MOST]; 2] = [[0x80; MOST], [0; MOST]];
    let mask: &[u8; MOST] =
        HIGH_BITS_THEN_ZEROS.as_flattened()[MOST.checked_sub(length)?..].first_chunk()?;
    let window: &[u8; MOST] = bytes.first_chunk()?;
    let high_bits = window.iter().zip(mask).fold(0, |found, (byte, bit)| found | byte & bit);
    // SAFETY: the mask starts with `length` high bits, so those bytes are ASCII, which is UTF-8.
    (high_bits == 0).then(|| unsafe { str::from_utf8_unchecked(&window[..length]) })
}

impl<'de> Decoder<'de> {
    #[inline]
    pub fn new(bytes: &'de [u8], mode: Mode) -> Self {
        Self { rest: bytes, mode, guessed: false, names: Vec::new(), fields: [std::ptr::null(); _] }
    }

    /// Ends the quick pass. It leaves a mark, since a type's own code may swallow the error.
    #[cold]
    pub fn doubt(&mut self) -> CodecError {
        self.guessed = true;
        CodecError::changed("it needs care")
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn bool(&mut self) -> Result<bool> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(CodecError::corrupt("a bool is neither 0 nor 1")),
        }
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..length).ok_or_else(truncated)
    }

    #[inline(always)]
    pub fn text(&mut self, length: usize) -> Result<&'de str> {
        let Some(text) = short_ascii(self.rest, length) else { return self.any_text(length) };
        self.rest = &self.rest[length..];
        Ok(text)
    }

    #[inline(never)]
    fn any_text(&mut self, length: usize) -> Result<&'de str> {
        simdutf8::basic::from_utf8(self.bytes(length)?)
            .map_err(|_| CodecError::corrupt("text is not UTF-8"))
    }

    #[inline]
    pub fn length(&mut self) -> Result<usize> {
        let length = u32::from_le_bytes(self.array()?) as usize;
        if length <= self.rest.len() { Ok(length) } else { Err(truncated()) }
    }

    #[inline]
    pub fn name(&mut self) -> Result<&'de str> {
        let index = match self.array()? {
            [wire::NEW_NAME] => return self.new_name(),
            [wire::FAR_NAME] => u32::from_le_bytes(self.array()?) as usize,
            [index] => usize::from(index),
        };
        self.names.get(index).copied().ok_or_else(|| CodecError::corrupt("a name is undefined"))
    }

    #[cold]
    fn new_name(&mut self) -> Result<&'de str> {
        let length = self.length()?;
        let text = self.any_text(length)?;
        self.names.push(text);
        Ok(text)
    }

    /// Passes a name that should be `field`.
    #[inline(always)]
    pub fn pass_name(&mut self, field: &'static &'static str) -> Result<()> {
        if let [index, rest @ ..] = self.rest
            && std::ptr::eq(self.fields[usize::from(*index)], field)
        {
            self.rest = rest;
            return Ok(());
        }
        self.compare_name(field)
    }

    #[cold]
    fn compare_name(&mut self, field: &'static &'static str) -> Result<()> {
        let first = self.rest.first().copied().unwrap_or(wire::END_OF_FIELDS);
        if first == wire::END_OF_FIELDS || self.name()? != *field {
            return Err(self.doubt());
        }
        if first < wire::FAR_NAME {
            self.fields[usize::from(first)] = field;
        }
        Ok(())
    }
}
