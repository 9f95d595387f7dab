"""Every error that Railcast raises on purpose. Each is one line that names its cause."""


class RailcastError(Exception):
    """Something that the user can put right; the command line prints it without a traceback."""


class InputError(RailcastError):
    """A file or a message cannot be read, or cannot be read without guessing."""


class ConfigError(RailcastError):
    """A config file, a profile or an option is wrong."""


class ModelError(RailcastError):
    """A model cannot be opened, trained or exported."""


class StateError(RailcastError):
    """Stored state is damaged, or comes from a newer release."""


class BrokerError(RailcastError):
    """Kafka cannot be reached, or refuses what was asked."""
