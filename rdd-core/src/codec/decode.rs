//! The deserializer. Every value takes at least one byte, so corrupt input costs time and memory in
//! proportion to its length.

use std::marker::PhantomData;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Error as _, Visitor};

use super::decoder::{Decoder, Mode};
use super::error::deeper;
use super::wire::{self, NO_SCALAR};
use super::{CodecError, Result};

#[cold]
fn mismatch(expected: &dyn de::Expected) -> CodecError {
    CodecError::custom(format_args!("expected {expected}, but another kind was written"))
}

impl<'de> Decoder<'de> {
    pub fn record<T: Deserialize<'de>>(&mut self) -> Result<T> {
        T::deserialize(self.value(0)?)
    }

    /// [`record`](Self::record) in [`Mode::Quick`].
    #[inline(always)]
    pub fn quick_record<T: Deserialize<'de>>(&mut self) -> Result<T> {
        T::deserialize(Record::<()>(self.value(0)?, PhantomData))
    }

    #[inline(always)]
    fn value(&mut self, depth: u32) -> Result<Value<'_, 'de>> {
        let [tag] = self.array()?;
        Ok(Value { decoder: self, tag, depth })
    }
}

/// A value whose tag has been read.
struct Value<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    tag: u8,
    depth: u32,
}

impl<'a, 'de> Value<'a, 'de> {
    #[inline]
    fn is_text(&self) -> bool {
        self.tag >= wire::SHORT_STR || self.tag == wire::STR
    }

    #[inline(always)]
    fn text(self) -> Result<&'de str> {
        let length = match self.tag {
            wire::STR => self.decoder.length()?,
            short => usize::from(short - wire::SHORT_STR),
        };
        self.decoder.text(length)
    }

    /// The value that an option or a variant wraps.
    #[inline]
    fn content(self) -> Result<Self> {
        self.decoder.value(deeper(self.depth)?)
    }

    #[inline(always)]
    fn sequence<O: Owner, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut left = match self.tag {
            wire::SHORT_SEQ..wire::SHORT_STR => usize::from(self.tag - wire::SHORT_SEQ),
            wire::SEQ => self.decoder.length()?,
            _ => return Err(mismatch(&visitor)),
        };
        let Value { decoder, depth, .. } = self;
        let mut shared = NO_SCALAR;
        if let [first, rest @ ..] = decoder.rest
            && left > 0
            && first & 0xf0 == wire::PACKED
        {
            (shared, decoder.rest) = (first & 0x0f, rest);
        }
        let depth = deeper(depth)?;
        let value = visitor.visit_seq(Elements::<O> {
            owner: PhantomData,
            decoder,
            depth,
            left: &mut left,
            shared,
        })?;
        if left == 0 { Ok(value) } else { Err(CodecError::changed("elements were left unread")) }
    }

    /// Bets that the struct was written with exactly these fields, which spares matching names.
    #[inline(always)]
    fn fields_in_order<O: Owner, V: Visitor<'de>>(
        self,
        mut fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let (depth, decoder) = (deeper(self.depth)?, self.decoder);
        let value = visitor.visit_seq(Fields::<O> {
            owner: PhantomData,
            decoder,
            depth,
            left: &mut fields,
        });
        // A flag, since the type's own code may swallow an error.
        match decoder.rest {
            [wire::END_OF_FIELDS, rest @ ..] if value.is_ok() && fields.is_empty() => {
                decoder.rest = rest;
            }
            _ => decoder.guessed = true,
        }
        value
    }

    #[inline(never)]
    fn fields_by_name<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    /// Hands the visitor whatever is there, with variants as serde's own buffer expects them.
    fn visit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let decoder = &mut *self.decoder;
        match self.tag {
            wire::BOOL => visitor.visit_bool(decoder.bool()?),
            wire::U8 => visitor.visit_u8(u8::from_le_bytes(decoder.array()?)),
            wire::U16 => visitor.visit_u16(u16::from_le_bytes(decoder.array()?)),
            wire::U32 => visitor.visit_u32(u32::from_le_bytes(decoder.array()?)),
            wire::U64 => visitor.visit_u64(u64::from_le_bytes(decoder.array()?)),
            wire::U128 => visitor.visit_u128(u128::from_le_bytes(decoder.array()?)),
            wire::I8 => visitor.visit_i8(i8::from_le_bytes(decoder.array()?)),
            wire::I16 => visitor.visit_i16(i16::from_le_bytes(decoder.array()?)),
            wire::I32 => visitor.visit_i32(i32::from_le_bytes(decoder.array()?)),
            wire::I64 => visitor.visit_i64(i64::from_le_bytes(decoder.array()?)),
            wire::I128 => visitor.visit_i128(i128::from_le_bytes(decoder.array()?)),
            wire::F32 => visitor.visit_f32(f32::from_le_bytes(decoder.array()?)),
            wire::F64 => visitor.visit_f64(f64::from_le_bytes(decoder.array()?)),
            wire::CHAR => match char::from_u32(u32::from_le_bytes(decoder.array()?)) {
                Some(character) => visitor.visit_char(character),
                None => Err(CodecError::corrupt("a char is out of range")),
            },
            wire::UNIT => visitor.visit_unit(),
            wire::NONE => visitor.visit_none(),
            wire::SOME => visitor.visit_some(self.content()?),
            wire::BYTES => {
                let length = decoder.length()?;
                visitor.visit_borrowed_bytes(decoder.bytes(length)?)
            }
            wire::STR | wire::SHORT_STR.. => visitor.visit_borrowed_str(self.text()?),
            wire::SEQ | wire::SHORT_SEQ.. => self.deserialize_seq(visitor),
            wire::MAP | wire::STRUCT | wire::VARIANT => self.deserialize_map(visitor),
            wire::UNIT_VARIANT => visitor.visit_borrowed_str(decoder.name()?),
            _ => Err(CodecError::corrupt("a tag is unknown")),
        }
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $type:ident $tag:ident,)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            if self.tag == wire::$tag {
                visitor.$visit($type::from_le_bytes(self.decoder.array()?))
            } else {
                Err(mismatch(&visitor))
            }
        }
    )*};
}

macro_rules! uncommon {
    ($($method:ident $tag:ident,)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.decoder.guessed |= self.tag != wire::$tag;
            self.visit(visitor)
        }
    )*};
}

macro_rules! same_as {
    ($($method:ident($($unused:ty),*) $target:ident,)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_, 'de> {
    type Error = CodecError;

    #[cold]
    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.decoder.guessed = true;
        self.visit(visitor)
    }

    numbers! {
        deserialize_u8 visit_u8 u8 U8,
        deserialize_u16 visit_u16 u16 U16,
        deserialize_u32 visit_u32 u32 U32,
        deserialize_u64 visit_u64 u64 U64,
        deserialize_u128 visit_u128 u128 U128,
        deserialize_i8 visit_i8 i8 I8,
        deserialize_i16 visit_i16 i16 I16,
        deserialize_i32 visit_i32 i32 I32,
        deserialize_i64 visit_i64 i64 I64,
        deserialize_i128 visit_i128 i128 I128,
        deserialize_f32 visit_f32 f32 F32,
        deserialize_f64 visit_f64 f64 F64,
    }

    uncommon! {
        deserialize_char CHAR,
        deserialize_bytes BYTES,
    }

    same_as! {
        deserialize_string() deserialize_str,
        deserialize_identifier() deserialize_str,
        deserialize_byte_buf() deserialize_bytes,
        deserialize_unit_struct(&'static str) deserialize_unit,
        deserialize_tuple(usize) deserialize_seq,
        deserialize_tuple_struct(&'static str, usize) deserialize_seq,
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match (self.tag, self.decoder.mode) {
            (wire::STRUCT, Mode::Quick) => self.fields_in_order::<AnyValue, V>(fields, visitor),
            _ => self.fields_by_name(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.tag {
            wire::BOOL => visitor.visit_bool(self.decoder.bool()?),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.tag == wire::UNIT { visitor.visit_unit() } else { Err(mismatch(&visitor)) }
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_text() {
            visitor.visit_borrowed_str(self.text()?)
        } else {
            self.deserialize_any(visitor)
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let content = match self.tag {
            wire::NONE => return visitor.visit_none(),
            wire::SOME => self.content()?,
            // Code written for JSON often writes a bare value and reads an option.
            tag => {
                self.decoder.guessed = true;
                if tag == wire::UNIT {
                    return visitor.visit_none();
                }
                Value { depth: deeper(self.depth)?, ..self }
            }
        };
        visitor.visit_some(content)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(Value { depth: deeper(self.depth)?, ..self })
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.sequence::<AnyValue, V>(visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let left = match self.tag {
            wire::MAP => self.decoder.length()?,
            wire::STRUCT | wire::VARIANT => 1,
            _ => return Err(mismatch(&visitor)),
        };
        let Value { decoder, tag, depth } = self;
        let mut entries = Entries { decoder, tag, depth: deeper(depth)?, left };
        let value = visitor.visit_map(&mut entries)?;
        if entries.is_at_end() {
            Ok(value)
        } else {
            Err(CodecError::changed("fields were left unread"))
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if matches!(self.tag, wire::UNIT_VARIANT | wire::VARIANT) || self.is_text() {
            visitor.visit_enum(self)
        } else {
            Err(mismatch(&visitor))
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(CodecError::changed("a field that was written is ignored when read"))
    }
}

/// On the quick path, a record or a part of one of its tuples and structs, whose visitor is `P`. As
/// a type of its own it gets its own copy of serde's code, which has one caller and so is inlined.
/// That decodes pairs four times as fast.
struct Record<'a, 'de, P>(Value<'a, 'de>, PhantomData<P>);

/// What a sequence or struct is, which decides how its parts are decoded.
trait Owner {
    fn part<'de, S: DeserializeSeed<'de>>(value: Value<'_, 'de>, seed: S) -> Result<S::Value>;
}

struct AnyValue;

impl Owner for AnyValue {
    #[inline(always)]
    fn part<'de, S: DeserializeSeed<'de>>(value: Value<'_, 'de>, seed: S) -> Result<S::Value> {
        seed.deserialize(value)
    }
}

struct PartOf<P>(PhantomData<P>);

impl<P> Owner for PartOf<P> {
    #[inline(always)]
    fn part<'de, S: DeserializeSeed<'de>>(value: Value<'_, 'de>, seed: S) -> Result<S::Value> {
        seed.deserialize(Record::<P>(value, PhantomData))
    }
}

impl<P> Record<'_, '_, P> {
    /// Leaves an unusual value to the careful pass. With one way to be made, the usual one stays in
    /// registers.
    #[cold]
    fn give_up(self) -> CodecError {
        self.0.decoder.doubt()
    }
}

macro_rules! as_any_value {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            self.0.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de, P> Deserializer<'de> for Record<'_, 'de, P> {
    type Error = CodecError;

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.0.sequence::<PartOf<V>, V>(visitor)
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_text() {
            visitor.visit_borrowed_str(self.0.text()?)
        } else {
            Err(self.give_up())
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.0.tag {
            wire::STRUCT => self.0.fields_in_order::<PartOf<V>, V>(fields, visitor),
            _ => Err(self.give_up()),
        }
    }

    same_as! {
        deserialize_string() deserialize_str,
    }

    as_any_value! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_unit()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_f32() deserialize_f64() deserialize_bool() deserialize_char()
        deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_seq() deserialize_map()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

struct Elements<'a, 'de, O> {
    owner: PhantomData<O>,
    decoder: &'a mut Decoder<'de>,
    depth: u32,
    left: &'a mut usize,
    shared: u8,
}

impl<'de, O: Owner> de::SeqAccess<'de> for Elements<'_, 'de, O> {
    type Error = CodecError;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if *self.left == 0 {
            return Ok(None);
        }
        *self.left -= 1;
        let [tag] = if self.shared == NO_SCALAR { self.decoder.array()? } else { [self.shared] };
        O::part(Value { decoder: self.decoder, tag, depth: self.depth }, seed).map(Some)
    }

    // serde's own is not inlined once two record types share it, which makes pairs twice as slow.
    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(*self.left)
    }
}

/// The fields of a struct, as a sequence.
struct Fields<'a, 'de, O> {
    owner: PhantomData<O>,
    decoder: &'a mut Decoder<'de>,
    depth: u32,
    left: &'a mut &'static [&'static str],
}

impl<'de, O: Owner> de::SeqAccess<'de> for Fields<'_, 'de, O> {
    type Error = CodecError;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(field) = self.left.split_off_first() else { return Ok(None) };
        self.decoder.pass_name(field)?;
        O::part(self.decoder.value(self.depth)?, seed).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }
}

/// The entries of a map, the fields of a struct, or a variant seen as a map with one entry.
struct Entries<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    tag: u8,
    depth: u32,
    /// For a struct, 1 until its end has been read.
    left: usize,
}

impl Entries<'_, '_> {
    #[inline]
    fn is_at_end(&mut self) -> bool {
        if self.tag == wire::STRUCT
            && self.left > 0
            && let [wire::END_OF_FIELDS, rest @ ..] = self.decoder.rest
        {
            (self.left, self.decoder.rest) = (0, rest);
        }
        self.left == 0
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.is_at_end() {
            return Ok(None);
        }
        self.left -= usize::from(self.tag != wire::STRUCT);
        if self.tag == wire::MAP {
            seed.deserialize(self.decoder.value(self.depth)?).map(Some)
        } else {
            seed.deserialize(BorrowedStrDeserializer::new(self.decoder.name()?)).map(Some)
        }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.decoder.value(self.depth)?)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        (self.tag == wire::MAP).then_some(self.left)
    }
}

impl<'a, 'de> de::EnumAccess<'de> for Value<'a, 'de> {
    type Error = CodecError;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = if self.is_text() {
            Value { decoder: &mut *self.decoder, ..self }.text()?
        } else {
            self.decoder.name()?
        };
        Ok((seed.deserialize(BorrowedStrDeserializer::new(name))?, self))
    }
}

impl Value<'_, '_> {
    #[inline]
    fn payload(self) -> Result<Self> {
        match self.tag {
            wire::VARIANT => self.content(),
            _ => Err(mismatch(&"a variant with content")),
        }
    }
}

impl<'de> de::VariantAccess<'de> for Value<'_, 'de> {
    type Error = CodecError;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        if self.tag == wire::VARIANT { Err(mismatch(&"a unit variant")) } else { Ok(()) }
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.payload()?)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.payload()?.deserialize_seq(visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.payload()?.deserialize_struct("", fields, visitor)
    }
}
