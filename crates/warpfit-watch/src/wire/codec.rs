//! Messages as bytes. Both ends come from one build, so the format has no version.

use std::io::{self, Read};

/// What can be sent.
pub trait Wire: Sized {
    /// Appends the value.
    fn put(&self, out: &mut Vec<u8>);
    /// Takes a value from the front.
    fn take(from: &mut &[u8]) -> Option<Self>;

    /// The value with its length before it.
    fn framed(&self) -> Vec<u8> {
        let mut out = vec![0; 8];
        self.put(&mut out);
        let length = out.len() as u64 - 8;
        out[..8].copy_from_slice(&length.to_le_bytes());
        out
    }

    /// Reads what [`framed`](Self::framed) wrote.
    fn receive(mut from: impl Read) -> io::Result<Self> {
        let (mut length, mut bytes) = ([0; 8], Vec::new());
        from.read_exact(&mut length)?;
        from.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
        Self::take(&mut &*bytes).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

/// Bytes that are sent in one piece.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        from.split_off(..8)?.try_into().ok().map(Self::from_le_bytes)
    }
}

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        (self.0.len() as u64).put(out);
        out.extend(&self.0);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        let length = u64::take(from)?.try_into().ok()?;
        Some(Self(from.split_off(..length)?.to_vec()))
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        Bytes(self.clone().into()).put(out);
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Bytes::take(from)?.0).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        (0..u64::take(from)?).map(|_| T::take(from)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        self.iter().for_each(|item| item.put(out));
    }

    fn take(from: &mut &[u8]) -> Option<Self> {
        if *from.split_off_first()? == 0 { Some(None) } else { T::take(from).map(Some) }
    }
}

/// Declares structs that can be sent.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$about])* pub $field: $type,)+ }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)+
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(from)?,)+ })
            }
        }
    )+};
}

/// Declares enums that can be sent.
macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$about:meta])* $tag:literal $variant:ident $(($value:ident: $type:ty))?,)+
    })+) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        #[allow(clippy::large_enum_variant, reason = "one exists at a time")]
        pub enum $name { $($(#[$about])* $variant $(($type))?,)+ }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($value))? => {
                        out.push($tag);
                        $($value.put(out);)?
                    })+
                }
            }

            fn take(from: &mut &[u8]) -> Option<Self> {
                match from.split_off_first()? {
                    $($tag => Some(Self::$variant $((<$type>::take(from)?))?),)+
                    _ => None,
                }
            }
        }
    )+};
}

pub(super) use {choices, records};
