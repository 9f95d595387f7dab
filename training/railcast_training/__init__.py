"""The offline side of Railcast: simulators, training, export and evaluation."""
