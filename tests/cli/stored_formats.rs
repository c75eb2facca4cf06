//! What released versions wrote, in `data-fixtures`, still opens.
