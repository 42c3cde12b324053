<?php
park();
